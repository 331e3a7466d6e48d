"""The mode of a linear eigenproblem whose eigenvalue is nearest the guess, by shift and invert."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import ArpackError, ArpackNoConvergence, LinearOperator, eigs

from pinnc.galerkin.discrete import DiscreteProblem
from pinnc.galerkin.factor import Factor
from pinnc.galerkin.loop import Adaptivity, Iterate
from pinnc.galerkin.newton import Newton
from pinnc.galerkin.norm import Norm
from pinnc.geometry.levels import Array

_SHIFT = 0.00731  # from the guess, in its size, since a mode that lies exactly at the shift makes the matrix singular
_STEP = 1e-4  # of the difference quotient by the eigenvalue, in its size
_MODES = 6  # that are looked at
_DOUBT = 3.0  # the error of an eigenvalue, against its change from one degree less
_REAL = 1e-6  # an imaginary part below this share of an eigenvalue is round-off
_REPEATED = 1e-3  # of its size: an eigenvalue that is known this well, and still not told from the next, is repeated
_AMPLITUDES = 100.0 ** np.arange(-3, 3)  # against the expected size: between these one is looked for


class Mode(NamedTuple):
    unknowns: Array
    is_nearest: bool  # else it only may be, and finer cells will tell


class _Candidate(NamedTuple):
    unknowns: Array
    distance: float  # of its eigenvalue from the guess
    doubt: float  # of that
    gap: float  # to the next eigenvalue


def _spectrum(factor: Factor, slope: Callable[[Array], Array], size: int) -> tuple[Array, Array]:
    """The least real steps for which `matrix + step * slope` is singular, and the vectors that show it."""
    operator = LinearOperator((size, size), lambda vector: -factor.solve(slope(vector.ravel())), dtype=float)
    start = operator @ np.random.default_rng(0).standard_normal(size)
    try:
        values, vectors = eigs(operator, _MODES, v0=start, tol=1e-9, maxiter=50)
    except ArpackNoConvergence as partial:  # the last ones lie in a cluster, as at the edge of a continuum
        values, vectors = partial.eigenvalues, partial.eigenvectors
    kept = np.abs(values.imag) < _REAL * np.abs(values)
    return 1 / values[kept].real, (vectors.real + vectors.imag).T[kept]


def _normalised(problem: DiscreteProblem, norm: Norm, vector: Array, eigenvalue: float) -> Array | None:
    """None if no amplitude will do, as when the condition gives the value at a node of this mode."""
    from scipy.optimize import brentq

    weights = problem.weights(vector)
    sizes = norm(weights) / norm.sizes
    means = weights[:, sizes.argmax(), 0]
    weights = weights / np.copysign(sizes.max(), means[np.abs(means).argmax()])

    def scaled(amplitude: float) -> Array:
        return problem.completed(amplitude * weights, np.array([eigenvalue]))

    def miss(amplitude: float) -> float:
        return float(problem.border.residual(problem.fields(scaled(amplitude)), None)[0])

    for amplitudes in (_AMPLITUDES, -_AMPLITUDES):
        for (a, first), (b, second) in pairwise((amplitude, miss(amplitude)) for amplitude in amplitudes):
            if np.sign(first) * np.sign(second) <= 0:
                return scaled(brentq(miss, a, b, rtol=1e-4))
    return None


def _eigenvalue(problem: DiscreteProblem, vector: Array, start: float, unit: float) -> float:
    """The unknown may be a function of what is linear, as a wavenumber is. NaN if no value of it suits the vector."""
    from scipy.optimize import root_scalar

    def work(value: float) -> float:
        unknowns = problem.completed(problem.weights(vector), np.array([value * unit]))
        return float(vector[: problem.size] @ problem.residual(unknowns)[: problem.size])

    found = root_scalar(work, x0=start / unit, x1=start / unit + _STEP, xtol=1e-9, maxiter=20)
    return found.root * unit if found.converged else np.nan


@np.errstate(all="ignore")
def nearest_mode(problem: DiscreteProblem, norm: Norm) -> Mode | None:
    """Of those that can meet the normalisation. None if its eigenvalue is repeated, as then no one mode is meant."""
    [guess], [unit] = problem.form.starts, problem.form.units[:1]
    shift, zero = guess + _SHIFT * unit, np.zeros(problem.shape)
    here, there = (
        problem.holding(value).jacobian(problem.completed(zero, value))
        for value in np.array([[shift], [shift + _STEP * unit]])
    )

    def slope(vector: Array) -> Array:
        return (there.times(vector) - here.times(vector)) / (_STEP * unit)

    size = problem.size + len(problem.border)
    try:
        (steps, vectors), (lower, _) = (_spectrum(Factor(here, problem.sizes(k)), slope, size) for k in (0, 1))
    except ArpackError:
        return None
    sides: dict[bool, _Candidate] = {}  # below the guess and above it
    for i in np.argsort(np.abs(shift + steps - guess)):
        if (side := bool(shift + steps[i] > guess)) not in sides:
            eigenvalue = _eigenvalue(problem, vectors[i], shift + steps[i], unit)
            if np.isfinite(eigenvalue) and (mode := _normalised(problem, norm, vectors[i], eigenvalue)) is not None:
                change, gap = (np.abs(each - steps[i]).min(initial=np.inf) for each in (lower, np.delete(steps, i)))
                sides[side] = _Candidate(mode, abs(eigenvalue - guess), _DOUBT * change, gap)
    best = min(sides.values(), key=lambda each: each.distance - each.doubt, default=None)
    if best is None or (max(best.gap, best.doubt) < _REPEATED * unit and best.gap < best.doubt + _REAL * unit):
        return None
    return Mode(best.unknowns, all(best.distance <= each.distance for each in sides.values()))


class ModeAdaptivity(Adaptivity):
    """Coarse cells may put the modes in another order, so the nearest is looked for anew on each partition."""

    def _iterate(self, newton: Newton, last: Iterate | None) -> Iterate | None:
        mode = nearest_mode(newton.problem, newton.norm)
        root = mode and newton.solve(mode.unknowns, self._accuracy)
        return replace(self._estimated(newton, root), is_wanted=mode.is_nearest) if mode and root else None
