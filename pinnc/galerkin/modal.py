"""`eigenvalue lambda modes N`: several modes on one partition, each with its error.

The equations are A + mu*B, where mu is a power of the eigenvalue. All modes share the factor at one shift.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pinnc.compiler.form.form import Form
from pinnc.errors import ProblemError, Unsupported
from pinnc.galerkin.discrete import DiscreteProblem
from pinnc.galerkin.earlier import Earlier
from pinnc.galerkin.estimate import compared, lowered, unintegrated
from pinnc.galerkin.factor import Factor
from pinnc.galerkin.loop import Adaptivity, Iterate, worst_of
from pinnc.galerkin.matrix import BlockMatrix
from pinnc.galerkin.newton import Newton, Root
from pinnc.galerkin.norm import Norm
from pinnc.galerkin.safeguards import imbalance, require_watertight
from pinnc.galerkin.spectrum import Metric, Spectrum, nearest
from pinnc.geometry.levels import Array
from pinnc.graph.lowering import whole_of
from pinnc.partition.surfaces import Plane

SHARPER = 0.1  # the share of the tolerance to which eigenvalues are held: they converge faster than their modes
_SHIFT = 0.00731  # from the guess, against the spread of the eigenvalues: one at the shift makes the matrix singular
_ASTRAY, _MOST_SHIFTS = 30.0, 6  # a shift that is off that by more than this factor is chosen anew
_BEYOND = 2  # further modes that are watched, as finer cells may bring them nearer than the last
_WEIGHTS_A_MODE = 12  # that the first cells have at least
_FACTORS = np.array([0.5, 3.0])  # the error of an eigenvalue against its change from one degree less; at a vertex
_APART = 10.0  # errors by which two eigenvalues must differ for their modes to be told apart
_SAME, _NEW = 1e-6, 0.05  # of the spread: such eigenvalues have one space of modes, to which each must add this share
_ZERO = 1e-7  # of the spread: an eigenvalue below this is measured against `_FLOOR` of it
_FLOOR = 1e-3
_DUAL_RESIDUAL = 1e-4
_RESIDUAL = 1e-3  # of a mode, against the aim: it is amplified by the nearness of other modes
_EXACT = 1e-7  # the share by which round-off may make linear equations look otherwise


class _Resolvent(Factor):
    """Solves at the eigenvalue of one mode, with the factor at the shift: only the modes nearby respond otherwise."""

    def __init__(self, factor: Factor, vectors: Array, duals: Array, gains: Array) -> None:
        self.matrix, self._factor, self._vectors, self._duals, self._gains = (
            factor.matrix,
            factor,
            vectors,
            duals,
            gains,
        )

    def solve(self, vector: Array, transposed: bool = False) -> Array:
        found = self._factor.solve(vector, transposed)
        return found + self._vectors @ ((self._gains - 1) * (self._duals @ found))


class Mode(NamedTuple):
    iterate: Iterate  # its constant is the eigenvalue, and its last error that of the eigenvalue
    error: float  # of the eigenvalue, absolute


def _exponent(problem: DiscreteProblem) -> float:
    """The power of the eigenvalue in which the equations are linear."""
    [unknown, *others], rng = problem.form.problem.unknowns, np.random.default_rng(0)
    if others or problem.form.measured:
        raise Unsupported(
            "a problem with modes can have no other unknown, and no data",
            "Give each a value with `let`.",
            unknown.source,
        )
    weights, unit = rng.standard_normal(problem.shape), problem.form.units[:1]

    def rows(amplitude: float) -> Array:
        return problem.residual(problem.completed(amplitude * weights, unit))[: problem.size]

    if rows(0).any() or not np.abs(rows(-2) + 2 * rows(1)).max() < _EXACT * np.abs(rows(1)).max():
        remedy = "Remove the loads, make the given values zero, and linearise about the state that vibrates."
        raise ProblemError(
            "modes need lines that are linear in the fields and hold when those are zero", remedy, unknown.source
        )
    first, second, third = (
        problem.slope(problem.completed(0 * weights, k * unit), 0).times(problem.unknowns(weights)) for k in (1, 2, 4)
    )
    ratio = first @ second / (first @ first) if first.any() else math.nan
    if not (ratio > 0.5 and np.linalg.norm(third - ratio**2 * first) <= _EXACT * np.linalg.norm(third)):
        remedy = "For one mode of such a problem, declare it as `unknown` with a guess and add a normalisation."
        raise Unsupported(f"the lines must be linear in {unknown.name}, or in one power of it", remedy, unknown.source)
    return round(1 + math.log2(ratio), 6)


def _power(value: Array | float, exponent: float) -> Array:
    return np.sign(value) * np.abs(value) ** exponent


class Modal(Adaptivity):
    """Its iterate has the worst of all modes in each cell, and serves only to refine."""

    def __init__(self, form: Form, aim: float, earlier: Earlier | None = None) -> None:
        super().__init__(form, aim, earlier and earlier._replace(values=None))
        assert self.problem is not None
        self.modes: list[Mode] = []  # in rising order
        self.is_complex = False  # whether an eigenvalue has been found to be
        self._exponent, guess = _exponent(self.problem), form.problem.unknowns[0].guess
        self._guess = 0.0 if guess is None else float(form.starts[0])
        self._offset = _SHIFT * float(form.units[0]) ** self._exponent
        # Times i, a mode of complex fields is the same one.
        parts = [[name.startswith(part) and whole_of(name) != name for name in form.fields] for part in ("re", "im")]
        self._turn = np.zeros((len(form.fields),) * 2)
        self._turn[*map(np.flatnonzero, parts)] = 1
        self._turn = (self._turn - self._turn.T) * np.any(parts, 0).all()
        while self.problem.sizes().sum() < _WEIGHTS_A_MODE * self._count:
            partition = self.problem.space.partition
            halved = {box: [(Plane(*at), 0) for at in enumerate((box.low + box.high) / 2)] for box in partition.boxes}
            partition = partition.refine(halved)
            self.problem = self._on(partition, np.full(len(partition), self.problem.space.degree))

    @property
    def _count(self) -> int:
        return (self.form.modes + _BEYOND) * (1 + bool(self._turn.any()))

    def _metric(self, weights: Array, slope: BlockMatrix) -> Metric:
        return Metric(weights, slope, is_infinite=bool(self.form.stretching.tails))

    def _at_shift(self, problem: DiscreteProblem, weights: Array) -> tuple[float, Factor, BlockMatrix, Spectrum]:
        """The shift in mu, the factor there, its slope by mu, and the steps to the eigenvalues."""
        for _ in range(_MOST_SHIFTS):
            shift = float(_power(self._guess, self._exponent)) + self._offset
            value = _power(shift, 1 / self._exponent)
            unknowns = problem.completed(np.zeros(problem.shape), np.array([value]))
            slope = problem.slope(unknowns, 0, value / (self._exponent * shift))
            factor = Factor(problem.jacobian(unknowns), problem.sizes())
            found = nearest(factor, slope, self._metric(weights, slope), self._count, _RESIDUAL * self.aim)
            before, self._offset = self._offset, _SHIFT * np.abs(found.steps[: self._count] + self._offset).max()
            if 1 / _ASTRAY < before / self._offset < _ASTRAY:
                break
        return shift, factor, slope, found

    def _distinct(self, problem: DiscreteProblem, found: Spectrum, weights: Array) -> Spectrum:
        """The modes of a repeated eigenvalue are made orthogonal."""
        steps, vectors, spread = list[complex](), list[Array](), np.abs(found.steps[: self._count]).max()
        for step, vector in zip(found.steps[: self._count], found.vectors.T):
            for other in (each for other, each in zip(steps, vectors) if abs(other - step) < _SAME * spread):
                for each in (other, problem.unknowns(self._turn @ problem.weights(other))):
                    vector = vector - (vector @ (each * weights**2)) * each
            if (size := np.linalg.norm(vector * weights)) > _NEW * (1 + 5 * self._turn.any()):
                steps.append(step)
                vectors.append(vector / size)
        return Spectrum(np.array(steps), np.transpose(vectors))

    def _normalised(self, problem: DiscreteProblem, norm: Norm, vector: Array, value: float) -> Array:
        """Its largest field has a mean square of 1, and is positive where that is largest."""
        weights = problem.weights(vector)
        sizes = norm(weights) * norm.is_primal
        means = weights[:, sizes == sizes.max(), 0].ravel()
        unknowns = vector / np.copysign(sizes.max(), means[np.abs(means).argmax()])
        unknowns[problem.size] = value / self.form.units[0]
        return unknowns

    @np.errstate(all="ignore")
    def _iterate(self, newton: Newton, last: Iterate | None) -> Iterate | None:
        problem, norm = newton.problem, newton.norm
        require_watertight(problem)
        weights = problem.unknowns(np.sqrt(norm.masses) * norm.is_primal[:, None] * np.ones(problem.shape))
        shift, factor, slope, found = self._at_shift(problem, weights)
        steps, vectors = self._distinct(problem, found, weights)
        if len(steps) < self.form.modes or not np.isfinite(steps).all():
            return None
        mus, lower, forces = shift + steps.real, Factor(factor.matrix, problem.sizes(1)), slope.times(vectors)
        values, spread = _power(mus, 1 / self._exponent), np.abs(steps).max()
        duals = vectors
        if not factor.matrix.is_symmetric:  # an estimate can do with the slope in place of its transpose
            metric = self._metric(weights, slope)
            duals = nearest(factor, slope, metric, self._count, _DUAL_RESIDUAL, transposed=True).vectors
        duals = duals @ np.linalg.pinv(forces.T @ duals)  # each has the work 1 on its own mode, and none on the others
        unknowns = [self._normalised(problem, norm, *pair) for pair in zip(vectors.T, values)]
        rows = [problem.unknowns(problem.weights(problem.residual(own))) for own in unknowns]
        amplitudes = np.linalg.norm(unknowns * weights, axis=1)
        factors, shares = _FACTORS[1 * problem.space.partition.sharp_ends.any((1, 2)), None, None], []
        for dual, own, amplitude in zip(duals.T, unknowns, amplitudes):  # of the error of each mu, by cell
            loads = np.array([factors * lowered(problem, lower, problem.weights(own))[1], unintegrated(problem, own)])
            shares.append(np.abs((loads * problem.weights(dual)).sum((2, 3))).sum(0) / amplitude)
        noise, parts = np.abs(np.sum(duals.T * rows, 1)) / amplitudes, slope.times(duals).T
        errors = np.sum(shares, 1) + 2 * noise + 1e-14 * spread
        near, far = (np.abs(_power(mus + k * errors, 1 / self._exponent) - values) for k in (-1, 1))
        distances, doubts = np.abs(values - self._guess), np.maximum(near, far)
        order = np.argsort(distances)
        wanted, rest = order[: self.form.modes], order[self.form.modes :]
        rivals = rest[distances[rest] - doubts[rest] < distances[wanted].max() - self.aim * np.abs(values[rest])]
        self.is_complex = bool(np.any(np.abs(steps.imag[wanted]) > _APART * errors[wanted] + _SAME * spread))

        def mode(k: int) -> Mode:
            is_apart = np.abs(mus - mus[k]) > np.maximum(_APART * (errors + errors[k]), _ZERO * self.aim**0.5 * spread)
            resolvent = _Resolvent(factor, vectors, parts, np.where(is_apart, steps.real / (mus - mus[k]), 0))
            left = resolvent.solve(rows[k])
            own = compared(problem, norm, Root(unknowns[k], resolvent, left), lower)
            unit = abs(mus[k]) if abs(mus[k]) > _ZERO * spread else _FLOOR * spread
            error = errors[k] + abs(steps[k].imag)
            relative = error / (unit * self._exponent * SHARPER)
            own = replace(
                own,
                errors=np.append(own.errors, relative),
                indicators=own.indicators + shares[k] / errors[k] * (errors[k] / (unit * SHARPER)) ** 2,
                imbalance=imbalance(problem, unknowns[k]),
                is_round_off=own.is_round_off if relative < 2 * own.error else 4 * noise[k] > error,
            )
            return Mode(Iterate(problem, unknowns[k], own, 1.0), doubts[k] * error / errors[k])

        self.modes = [mode(k) for k in sorted(wanted, key=values.__getitem__)]
        watched = [each.iterate for each in (*self.modes, *map(mode, rivals))]
        return worst_of(watched)
