"""Unknown constants fitted to data, on cells.

The equations are solved for each trial of the constants, so they hold exactly. The slopes by the constants cost one
back-substitution each, and a trust-region Gauss-Newton method does the rest.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
from scipy.optimize import least_squares

from pinnc.compiler.analysis.candidates import candidates, searched
from pinnc.compiler.form.form import Form
from pinnc.galerkin.earlier import Earlier
from pinnc.galerkin.factor import Factor, Singular
from pinnc.galerkin.loop import Adaptivity, Iterate
from pinnc.galerkin.newton import Newton, Root
from pinnc.galerkin.predictions import Predictions
from pinnc.geometry.levels import Array
from pinnc.runtime.polynomials import Polynomials
from pinnc.training.candidate import Candidate, Statistics
from pinnc.training.cell_pieces import NETWORK, flattened
from pinnc.training.cells import Cells
from pinnc.training.misfit import Misses, misses_of
from pinnc.training.result import Estimate, Misfit, Pieces
from pinnc.training.statistics import noise_scale, on_bound
from pinnc.training.uniqueness import undetermined_constants

_MOST_TRIALS = 60  # from one start
_DETERMINED = 1e-6  # of the data: a smaller effect of a constant, or of its own beside the others, is taken for none
_TAKES_PART = 0.01  # the share of a constant in a change without effect, from which it is named
_AT_BOUND = 1e-7  # of the size of a constant
_REWEIGHINGS, _SETTLED = 8, 0.02  # of noise that is not stated; it has settled when it changes by less than this share
_QUIETEST = 1e-2  # of the noisiest column: one that can be met exactly must not silence the others
_RESOLVED = 0.3  # the share of the misfit below which the error of the fields does not explain it
_EXPLAINED = 3e-4  # a misfit, against the spread of the data, that leaves nothing to search for
_STARTS, _BETTER = 16, 0.8  # if the fit is poor: further starts, and the share of the misfit that one must get below
_SEARCH, _FEWEST_STARTS = 3e10, 3  # the starts are fewer where a factorisation for each would take more operations


@dataclass(frozen=True, eq=False)
class _Trial:
    root: Root
    constants: Array
    residuals: Array  # in the units of the data
    steps: Array  # of the unknowns, for a unit change of each constant
    slopes: Array  # of the residuals by the constants


class Fit(Adaptivity):
    def __init__(self, form: Form, aim: float, earlier: Earlier | None = None) -> None:
        super().__init__(form, aim, earlier)
        self.data = [observation.measurements for observation in form.problem.observations]
        self.bounds = np.transpose([(unknown.low, unknown.high) for unknown in form.problem.unknowns])
        self._counts, self._values = [len(d.values) for d in self.data], np.concatenate([d.values for d in self.data])
        self._spreads = np.array([data.spread for data in self.data])
        self.noise = np.array([data.noise or data.spread for data in self.data])
        self.best: _Trial
        self.undetermined: Array
        self._has_searched = not searched(form.problem)

    @property
    def row_noise(self) -> Array:
        return np.repeat(self.noise, self._counts)

    @property
    def _size(self) -> float:
        """Of the residuals against their noise, if nothing of the data were explained."""
        return float(np.linalg.norm(np.repeat(self._spreads / self.noise, self._counts)))

    def columns(self, trial: _Trial) -> list[Array]:
        return np.split(trial.residuals, np.cumsum(self._counts)[:-1])

    def misses(self, trial: _Trial) -> Misses:
        return misses_of(self.data, [rows / (d.noise or d.spread) for d, rows in zip(self.data, self.columns(trial))])

    def is_free(self, trial: _Trial) -> Array:
        """Which constants are not on a bound."""
        return (self.bounds != trial.constants).all(0)

    def _trial(
        self, newton: Newton, predictions: Predictions, constants: Array, near: _Trial | Iterate | None
    ) -> _Trial | None:
        held = newton.on(problem := newton.problem.holding(constants))
        if isinstance(near, _Trial):
            root = held.solve(near.root.unknowns + (constants - near.constants) @ near.steps, self._accuracy)
        else:
            root = self._root(held, near, constants)
        if root is None or root.load < 1:
            return None
        try:
            root = replace(root, factor=Factor(problem.jacobian(root.unknowns), problem.sizes()))
        except Singular:
            return None
        steps = np.array([*map(root.factor.solve, np.eye(len(constants), len(root.unknowns), problem.size))])
        residuals, slopes = predictions.values(root.unknowns) - self._values, predictions.changes(root.unknowns, steps)
        return _Trial(root, constants, residuals, steps, slopes) if np.isfinite(residuals @ slopes).all() else None

    def _descended(self, newton: Newton, predictions: Predictions, first: _Trial) -> _Trial:
        """To the nearest minimum, for the noise as it is now."""
        noise, kept = self.row_noise, first
        tried: _Trial | None = None  # the first call is for the start, which may have been moved a hair off a bound
        units = 2.0 ** np.round(np.log2(np.where(first.constants, np.abs(first.constants), self.form.sizes)))
        size = self._size

        def residuals(scaled: Array) -> Array:
            nonlocal tried
            if tried is None or np.array_equal(scaled * units, kept.constants):
                tried = kept
            elif trial := self._trial(newton, predictions, scaled * units, kept):
                tried = trial
            else:
                return np.full(len(noise), math.inf)
            return tried.residuals / (noise * size)

        def slopes(scaled: Array) -> Array:
            """They are asked for only where a step is accepted."""
            nonlocal kept
            kept = tried or kept
            return kept.slopes * units / (noise * size)[:, None]

        stops = {"xtol": self._accuracy, "ftol": None, "gtol": 1e-15, "max_nfev": _MOST_TRIALS}
        least_squares(residuals, first.constants / units, slopes, self.bounds / units, "trf", **stops)
        # The method only nears a bound that binds.
        is_at = np.abs(self.bounds - kept.constants) < max(_AT_BOUND, 3 * self._accuracy) * units
        is_at &= (kept.residuals / noise**2) @ kept.slopes * [[1], [-1]] > 0
        constants = np.select(list(is_at), list(self.bounds), kept.constants)
        return (is_at.any() and self._trial(newton, predictions, constants, kept)) or kept

    def _minimum(self, newton: Newton, predictions: Predictions, trial: _Trial) -> _Trial:
        """Noise that is not stated is that under which the data are likeliest."""
        is_unstated = np.array([data.noise is None for data in self.data])
        for _ in range(_REWEIGHINGS):
            trial = self._descended(newton, predictions, trial)
            if len(self.data) == 1 or not is_unstated.any():
                break
            shares = np.array([np.sqrt(np.mean(rows**2)) for rows in self.columns(trial)]) / self._spreads
            least = max(_QUIETEST * shares[is_unstated].max(), 1e-3 * self.aim)
            noise = np.where(is_unstated, np.maximum(shares, least) * self._spreads, self.noise)
            change, self.noise = np.ptp(np.log(noise / self.noise)), noise
            if change < _SETTLED:
                break
        return trial

    def _from_elsewhere(self, newton: Newton, predictions: Predictions, best: _Trial) -> _Trial:
        """A poor fit may be a minimum that is only local."""
        unknowns, self._has_searched = self.form.problem.unknowns, True
        starts = int(np.clip(_SEARCH / newton.problem.pattern.operations, _FEWEST_STARTS, _STARTS))
        for values in islice(candidates(self.form.problem, self.form.scales), starts):
            start = np.clip([values.get(u.name, now) for u, now in zip(unknowns, best.constants)], *self.bounds)
            if trial := self._trial(newton, predictions, start, None):
                trial = self._descended(newton, predictions, trial)
                best = trial if self.misses(trial).squares < _BETTER * self.misses(best).squares else best
            if not self._is_poor(best):
                break
        return self._minimum(newton, predictions, best)

    def _undetermined(self, trial: _Trial) -> Array:
        """Which constants can change, alone or together, without a change in what is measured."""
        is_free, slopes = self.is_free(trial), trial.slopes / self.row_noise[:, None]
        lengths, sizes = np.linalg.norm(slopes, axis=0), np.maximum(np.abs(trial.constants), self.form.sizes)
        is_felt = lengths * sizes > _DETERMINED * self._size
        directions = np.divide(slopes, lengths, out=0 * slopes, where=is_felt & is_free)
        squares, vectors = np.linalg.eigh(directions.T @ directions)
        return is_free & (np.linalg.norm(vectors[:, squares < _DETERMINED**2], axis=1) > _TAKES_PART)

    def _assessed(self, newton: Newton, predictions: Predictions, trial: _Trial) -> Iterate:
        self.best, self.undetermined, noise = trial, self._undetermined(trial), self.row_noise
        moves = self.is_free(trial) & ~self.undetermined.any()
        slopes, mixtures = trial.slopes[:, moves] / noise[:, None], np.zeros(trial.slopes.T.shape)
        lengths = np.linalg.norm(slopes, axis=0)
        mixtures[moves] = np.linalg.pinv(slopes / lengths) / np.outer(lengths, noise)  # how they follow the data
        held = newton.on(newton.problem.holding(trial.constants))
        found = self._estimated(held, trial.root, predictions.gradients(trial.root.unknowns, mixtures))
        # A descent that was cut short has this step left to go.
        left = np.abs(mixtures @ trial.residuals) / np.maximum(np.abs(trial.constants), 1e-3 * self.form.sizes)
        errors = np.hypot(found.estimate.errors, np.append(np.zeros(len(self.form.fields)), left))
        return replace(found, estimate=replace(found.estimate, errors=errors))

    def _is_poor(self, trial: _Trial) -> bool:
        missed = self.misses(trial)
        return missed.is_suspect and missed.share > max(_EXPLAINED, self.aim)

    def _iterate(self, newton: Newton, last: Iterate | None) -> Iterate | None:
        predictions, constants = Predictions(newton.problem), self.best.constants if last else self._starts
        if (trial := self._trial(newton, predictions, np.clip(constants, *self.bounds), last)) is None:
            return None
        found = self._assessed(newton, predictions, self._minimum(newton, predictions, trial))
        if self._is_poor(self.best) and not self._has_searched:
            if found.estimate.errors[: len(self.form.fields)].max() > _RESOLVED * self.misses(self.best).share:
                return replace(found, is_wanted=False)
            found = self._assessed(newton, predictions, self._from_elsewhere(newton, predictions, self.best))
        # Where the data are missed, it may be only this minimum at which a constant does nothing.
        return None if self.undetermined.any() and self._is_poor(self.best) else found


def _with_statistics(fit: Fit, iterate: Iterate, trial: _Trial, noise: Array, candidate: Candidate) -> Candidate:
    problem, is_free, [piece] = iterate.problem, fit.is_free(trial), candidate.solution.pieces
    row_noise, kernel = np.repeat(noise, [len(data.values) for data in fit.data]), piece.weights.kernels[NETWORK]
    chi_square, is_stated = np.sum((trial.residuals / row_noise) ** 2), any(data.noise for data in fit.data)
    scale, notes = noise_scale(float(chi_square), len(row_noise) - int(is_free.sum()), is_stated)
    # Changes of the constants, one a row, whose outer products add up to their covariance.
    changes = np.zeros((is_free.sum(), len(is_free)))
    changes[:, is_free] = scale * np.linalg.inv(np.linalg.qr(trial.slopes[:, is_free] / row_noise[:, None], "r")).T
    errors, pairs = np.linalg.norm(changes, axis=0), [*zip(problem.form.problem.unknowns, trial.constants.tolist())]
    with np.errstate(all="ignore"):
        correlations = np.nan_to_num(changes.T @ changes / np.outer(errors, errors))
    if len(changes) and math.isfinite(scale):
        assert isinstance(kernel, Polynomials)
        fields = (problem.space.coefficients(problem.weights(step)) for step in changes @ trial.steps)
        spread = np.hstack([changes, [flattened(each, kernel.degrees, problem.space.dimension) for each in fields]])
        piece = replace(piece, spread=piece.weights.vector.new_tensor(spread))
    statistics = Statistics(
        {
            unknown.name: Estimate(value, error if free and math.isfinite(error) else None)
            for (unknown, value), error, free in zip(pairs, errors.tolist(), is_free)
        },
        tuple(map(tuple, correlations.tolist())),
        tuple(
            Misfit(
                d.file, d.name, len(rows), math.sqrt(np.mean(rows**2)), float(np.nan_to_num(own * scale)), bool(d.noise)
            )
            for d, rows, own in zip(fit.data, fit.columns(trial), noise)
        ),
        (*(on_bound(*pair) for pair, free in zip(pairs, is_free) if not free), *notes),
    )
    return replace(candidate, solution=Pieces((piece,)), statistics=statistics)


class FitOnCells(Cells):
    loop: Fit
    kind = Fit

    def _constants(self, iterate: Iterate) -> Array:
        """One on a bound is exactly there."""
        return self.loop.best.constants

    def _attempt(self, iterate: Iterate) -> Candidate:
        """Sources and fluxes that do not balance are a further condition on the constants, and no contradiction."""
        loop, candidate = self.loop, replace(super()._attempt(iterate), failure=None, is_obstructed=False)
        if names := [
            unknown.name for unknown, is_open in zip(self.form.problem.unknowns, loop.undetermined) if is_open
        ]:
            failure = undetermined_constants(names, True) if candidate.error < self.session.options.passing else None
            return replace(candidate, errors=candidate.errors | dict.fromkeys(names, math.inf), failure=failure)
        return replace(candidate, statistician=partial(_with_statistics, loop, iterate, loop.best, loop.noise))
