"""The adaptive solver on cells, as a strategy: each stage is one turn of its loop."""

from __future__ import annotations

import math

import numpy as np
import psutil
from threadpoolctl import ThreadpoolController

from pinnc.ansatz import Ansatz, Input, Network
from pinnc.compiler.form.form import Form
from pinnc.galerkin.lifting import Lifted, lifted
from pinnc.galerkin.loop import Adaptivity, Iterate
from pinnc.galerkin.misses import misses
from pinnc.galerkin.modes import ModeAdaptivity
from pinnc.geometry.domain import Coordinate
from pinnc.graph.calculus import Function
from pinnc.graph.lowering import whole_of
from pinnc.graph.nodes import Node, positive, read, select, variable
from pinnc.partition import legendre
from pinnc.runtime.polynomials import Polynomials
from pinnc.runtime.weights import Weights
from pinnc.training.attempt import Attempt, Statistics, Trouble
from pinnc.training.eigenvalues import normalisation
from pinnc.training.result import Estimate, Piece, Pieces
from pinnc.training.session import Session

NETWORK = "cells"
_OPERATIONS, _ENTRIES = 4e10, 2e7  # of a factorisation, in one unit of work
_WORTH_THREADS = 2e10  # operations: below this, NumPy's threads only spin and take the cores of other programs
_BYTES = 30  # for each entry of a factor: that of the lower degree and the matrix itself are held too
_EXACT = 1e-10  # a hard condition is missed by less than this share of its terms
_CERTAIN = 100.0  # an imbalance this many times the error is none of the discretisation's doing


def _wrapped(c: Coordinate) -> Node:
    """Both ends of a period are read in the same cell, and so agree exactly."""
    x = variable(c.name)
    return select(positive(c.high - x), x, x - c.high + c.low) if c.periodic else x


def _pieces(form: Form, iterate: Iterate, polynomials: Lifted, session: Session) -> Pieces:
    space, point = iterate.problem.space, tuple(map(variable, form.names))
    inputs = tuple(map(Input, (*point, *(surface.level for surface in space.partition.implicit))))
    place = [*map(_wrapped, form.problem.domain.coordinates)]
    outputs = {name: f"{NETWORK}:{name}" for name in form.fields}
    functions: dict[str, Function] = {
        name: (form.names, read(output, space.value, place)) for name, output in outputs.items()
    }
    scalars = {unknown.name: f"{NETWORK}:{unknown.name}" for unknown in form.problem.unknowns}
    functions |= {name: ((), read(scalar)) for name, scalar in scalars.items()}
    network = Network(NETWORK, form.names, inputs, tuple(outputs.values()))
    ansatz = Ansatz(functions, (network,), tuple(scalars.values()))
    coefficients, degrees, _ = polynomials
    powers = legendre.exponents(space.dimension, int(degrees.max())).sum(1)
    coefficients = coefficients[..., : len(powers)]
    vector = coefficients[np.broadcast_to(powers <= degrees[:, None, None], coefficients.shape)]
    kernel = Polynomials(space.partition.locator, space.centres, space.frames, degrees, len(outputs))
    weights = Weights(ansatz.scalars, {NETWORK: kernel}, session.backend.array(np.append(iterate.constants, vector)))
    return Pieces((Piece(ansatz, weights),))


def _contradiction(iterate: Iterate) -> Trouble | None:
    found = iterate.estimate
    if iterate.load < 1 or min(found.imbalance, 1.0) < _CERTAIN * max(found.error, 1e-10):
        return None
    return Trouble(
        f"the problem has no solution: its sources and fluxes are out of balance by {min(found.imbalance, 1):.2g} of "
        "their size, or a condition at a point contradicts the others",
        "Check that what flows in through the boundary equals what flows out and what the sources take.",
    )


def _fold(load: float) -> Trouble:
    return Trouble(
        f"did not converge: the solution could be followed only to {load:.0%} of the loads",
        "Check that no parameter is past a fold, or start from a `guess`.",
    )


class Cells:
    draft = None
    is_promising = True

    def __init__(self, form: Form, session: Session) -> None:
        is_eigenproblem = not form.problem.guesses and normalisation(form.problem) is not None
        self.form, self.session = form, session
        self.loop = (ModeAdaptivity if is_eigenproblem else Adaptivity)(form, session.options.aim)
        self._threads, self.has_delivered = ThreadpoolController(), False

    @property
    def is_spent(self) -> bool:
        return self.loop.is_over

    @property
    def next_work(self) -> float:
        """Of one factorisation and the estimate."""
        return 2 * self._work if self.loop.problem else 0.0

    least_work = next_work

    @property
    def _work(self) -> float:
        assert self.loop.problem is not None
        pattern = self.loop.problem.pattern
        return 0.005 + pattern.operations / _OPERATIONS + pattern.entries / _ENTRIES

    def advance(self) -> Attempt | None:
        is_large = self.loop.problem is not None and self.loop.problem.pattern.operations > _WORTH_THREADS
        with self._threads.limit(limits=None if is_large else 1, user_api="blas"):
            return self._turn()

    def _turn(self) -> Attempt | None:
        session, loop = self.session, self.loop
        if loop.problem is None:  # refining is a stage of its own, as only then is the cost of the next one known
            loop.refine()
            if loop.problem and _BYTES * loop.problem.pattern.entries > psutil.virtual_memory().available:
                session.stop("memory")
            return None
        work, size = self._work, int(loop.problem.sizes().sum())

        def on_factor(step: float) -> bool:
            session.record(NETWORK, min(step, 1.0) ** 2, size, work, {})
            return not session.stopped

        if (iterate := loop.solve(on_factor)) is None:
            return None
        space, found, self.has_delivered = iterate.problem.space, iterate.estimate, True
        unknowns = self.form.problem.unknowns
        constants = {unknown.name: value for unknown, value in zip(unknowns, iterate.constants.tolist())}
        is_allowed = all(unknown.low <= constants[unknown.name] <= unknown.high for unknown in unknowns)
        is_wanted = iterate.load == 1 and iterate.is_wanted and is_allowed
        loop.is_over |= not is_allowed and found.error < session.options.passing
        errors = np.maximum(found.errors, found.imbalance) if is_wanted else found.errors + math.inf
        polynomials = solved = Lifted(space.coefficients(iterate.weights), space.cell_degrees)
        if errors.max() < session.options.passing:
            known = iterate.problem.with_numbers(iterate.unknowns)
            polynomials = lifted(known, iterate.weights, found.units, found.error)
            missed = misses(known, solved, polynomials, found.units)
            errors = np.maximum(
                np.hypot(errors, polynomials.change), missed.unimposed if missed.hard < _EXACT else math.inf
            )
        session.record(NETWORK, min(found.error, 1.0) ** 2, size, work, constants, float(errors.max()))
        names = [*map(whole_of, self.form.fields)]
        return Attempt(
            _pieces(self.form, iterate, polynomials, session),
            dict(zip([*names, *constants], errors.tolist())),
            statistics=Statistics({name: Estimate(value) for name, value in constants.items()}),
            trouble=(trouble := _contradiction(iterate)),
            is_obstructed=trouble is not None,
            doubt=_fold(iterate.load) if iterate.load < 1 else None,
            constant_fields=frozenset(
                n for n, unit, f in zip(names, found.units, self.form.fields) if unit == self.form.scales.sizes[f]
            ),
        )
