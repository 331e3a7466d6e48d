"""An initial-value problem with `vary` parameters: a march at each Chebyshev point, and the polynomial through them."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import product

import numpy as np
import sympy as sp

from pinnc import process_group
from pinnc.ansatz import Ansatz
from pinnc.compiler.analysis.spectrum import windowed
from pinnc.compiler.driver import compile_evolution
from pinnc.compiler.evolution.evolution import Evolution
from pinnc.compiler.form.errors import NoWeakForm
from pinnc.compiler.probe import sample
from pinnc.compiler.transforms.members import member
from pinnc.galerkin.chebyshev import ChebyshevAxis, series
from pinnc.geometry.domain import Place
from pinnc.geometry.patches import patches
from pinnc.graph import nodes
from pinnc.graph.calculus import replace_reads
from pinnc.graph.lowering import whole_of
from pinnc.graph.nodes import Node, Read, read, total
from pinnc.runtime.weights import Weights
from pinnc.system import System
from pinnc.training.candidate import Candidate, Failure
from pinnc.training.fields import TrainedFields
from pinnc.training.local.time_slabs import TimeSlabs
from pinnc.training.result import Piece, Pieces
from pinnc.training.session import Session

_MOST_PARAMETERS, _MOST_DEGREE, _MOST_MEMBERS = 2, 128, 300  # every evaluation of the solution reads each member
_WIDE = 3.0  # a ratio of its ends from which a parameter acts by its logarithm
_SHORT_OF = 0.3  # a share of the error: more members do not help once their series leaves less than that
_POINTS = 512  # in space and time, at which the members are compared

Point = tuple[float, ...]
_Member = tuple[Candidate, np.ndarray]  # with the values of the fields


def _renamed(piece: Piece, mark: str) -> Piece:
    """So that its networks can stand beside those of another member."""

    def renamed(leaf: Read) -> Node:
        return read(leaf.name + mark, leaf.orders, leaf.args)

    functions = {n: (a, replace_reads([body], renamed)[0]) for n, (a, body) in piece.ansatz.functions.items()}
    networks = (
        replace(n, name=n.name + mark, outputs=tuple(o + mark for o in n.outputs)) for n in piece.ansatz.networks
    )
    kernels = {name + mark: kernel for name, kernel in piece.weights.kernels.items()}
    return Piece(Ansatz(functions, tuple(networks)), replace(piece.weights, kernels=kernels))


def _cardinals(axis: ChebyshevAxis) -> list[Node]:
    """For each point, the polynomial that is 1 there and 0 at the others."""
    polynomials = axis.polynomials
    return [total(c * each for c, each in zip(column, polynomials)) for column in axis.transform.T.tolist()]


class SweepOnSlabs:
    """Each stage marches the members that are new, and then doubles the points of the parameter that needs it most."""

    draft = None

    def __init__(self, system: System, session: Session) -> None:
        parameters = [c for c in system.domain.coordinates if c.role == "parameter"]
        if len(parameters) > _MOST_PARAMETERS or not all(c.axis.finite and not c.periodic for c in parameters):
            raise NoWeakForm("the problem has too many parameters, or one that is infinite or periodic")
        self._system, self._session, self.is_spent = system, session, False
        self._axes = [ChebyshevAxis(c, is_logarithmic=0 < _WIDE * c.low < c.high) for c in parameters]
        self.evolution = self._compiled(tuple((c.low + c.high) / 2 for c in parameters))
        self._points = sample(patches(windowed(self.evolution.problem.domain), Place())[0], _POINTS)
        self._names = self.evolution.declared
        self._members: dict[Point, _Member] = {}
        self._doubt: Failure | None = None

    def doubt(self) -> Failure | None:
        """Why a member has no whole solution."""
        return self._doubt

    def _compiled(self, point: Point) -> Evolution:
        values = {axis.parameter.name: sp.Rational(value) for axis, value in zip(self._axes, point)}
        return compile_evolution(replace(member(self._system, values), reports=()))

    def _march(self, point: Point) -> _Member | Failure | None:
        """Without a whole solution: why, if that is known."""
        evolution, found = self._compiled(point), None
        slabs = TimeSlabs(evolution, self._session)
        while not (slabs.is_spent or self._session.stopped):
            found = slabs.advance() or found
        if found is None or found.solution.joints or not math.isfinite(found.error):
            where = ", ".join(f"{axis.parameter.name} = {value:.6g}" for axis, value in zip(self._axes, point))
            return (doubt := slabs.doubt()) and replace(doubt, cause=f"{doubt.cause}, for {where}")
        fields = TrainedFields(found.solution, evolution.problem.domain, found.order)
        leaves = (evolution.problem.quantities[name].read() for name in self._names)
        values = [fields.values([x.key], {a: self._points[a] for a in fields.arguments(x.name)})[0, 0] for x in leaves]
        return found, np.array(values)

    def _marched(self, points: list[Point]) -> bool:
        """Whether all have a whole solution. Each process takes one at a time, so that a failure ends it soon."""
        for wave in process_group.waves([point for point in points if point not in self._members]):
            for point, found in zip(wave, process_group.shared_out(self._march, wave)):
                if not isinstance(found, tuple):
                    self._doubt = found
                    return False
                self._members[point] = found
        return True

    def _tails(self, values: np.ndarray) -> np.ndarray:
        """By axis and field, against the field's variation. The last quarter of the terms stands for the rest."""
        terms, sizes = series(self._axes, values), [self.evolution.scales.sizes[name] for name in self._names]
        lasts = (np.moveaxis(terms, k, 0)[-max(2, axis.degree // 4) :] for k, axis in enumerate(self._axes))
        squares = np.array([(last**2).mean(-1).reshape(-1, len(sizes)).sum(0) for last in lasts])
        norms = np.array([self.evolution.problem.quantities[name].norm for name in self._names], object)
        is_one = np.equal.outer(norms, norms)
        variations = np.sqrt(values.var((0, 2)) @ is_one)
        is_constant = variations <= self._session.options.aim * np.minimum(sizes, np.abs(values).max((0, 2)))
        return np.sqrt(squares @ is_one) / np.where(is_constant, sizes, variations)

    def _joined(self, members: list[Candidate]) -> Piece:
        pieces = [_renamed(each.solution.pieces[0], f":{k}") for k, each in enumerate(members)]
        factors, functions = [*map(nodes.product, product(*map(_cardinals, self._axes)))], {}
        arguments = {field.name: field.arguments for field in self._system.fields}
        for name in self._names:
            bodies = (factor * piece.ansatz.functions[name][1] for factor, piece in zip(factors, pieces))
            functions[name] = arguments[whole_of(name)], total(bodies)
        groups = {n: (kernel, p.weights.groups[n]) for p in pieces for n, kernel in p.weights.kernels.items()}
        networks = tuple(network for piece in pieces for network in piece.ansatz.networks)
        return Piece(Ansatz(functions, networks), Weights.of((), pieces[0].weights.vector[:0], groups))

    def advance(self) -> Candidate | None:
        points, self.is_spent = [*product(*(axis.points for axis in self._axes))], True
        if not self._marched(points):
            return None
        members, values = map(list, zip(*map(self._members.__getitem__, points)))
        tails, piece = self._tails(np.array(values)), self._joined(members)
        errors = {
            whole_of(name): max(float(tail), *(each.errors[whole_of(name)] for each in members))
            for name, tail in zip(self._names, tails.sum(0))
        }
        self._session.record(
            "sweep", min(max(errors.values()), 1.0) ** 2, len(piece.weights), 0.0, {}, max(errors.values())
        )
        worst = self._axes[int(tails.max(1).argmax())]
        self._axes = [replace(axis, degree=2 * axis.degree) if axis is worst else axis for axis in self._axes]
        is_full = 2 * worst.degree > _MOST_DEGREE or math.prod(axis.degree + 1 for axis in self._axes) > _MOST_MEMBERS
        self.is_spent = is_full or tails.sum(0).max() < _SHORT_OF * max(errors.values())
        return Candidate(Pieces((piece,)), errors)
