"""What fits and optimisation share: find the best constants, estimate their errors, and refine the model.

Unknown functions get more terms, and the equations finer cells or slabs, until neither changes the answer.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from pinnc.compiler.analysis.spectrum import window
from pinnc.compiler.lowering import lower_lines
from pinnc.compiler.probe import pooled, sample
from pinnc.fitting.constants import Constants
from pinnc.fitting.functions import NEUTRAL, Range, Series, with_series
from pinnc.fitting.jumps import require_still_jumps, with_sums
from pinnc.fitting.model import Model, Prediction
from pinnc.geometry.levels import Array
from pinnc.graph.nodes import reads
from pinnc.symbolic.algebra import rational
from pinnc.system import System, Unknown

_MOST_ROUNDS, _PATIENCE = 40, 4  # of refinement, and those within which the error must halve
_RESOLVED = 0.01  # an error above which refining need not show any gain yet
FLAT = 0.01  # of its size: a function that varies less is measured against that
_MARGIN = 0.3  # the share of the aim that the next refinement is meant to reach
_SAMPLED = 400  # points in each experiment at which the argument of a law is looked at


@dataclass(frozen=True, eq=False)
class Found:
    """The best constants for one model."""

    model: Model
    constants: Constants
    series: Mapping[str, Series]
    prediction: Prediction
    errors: dict[str, float] = field(default_factory=dict)  # of the fields, the constants and the functions
    changes: Array | None = None  # those of `Bordered`, if the noise in the data is known
    misfits: tuple[tuple[float, float], ...] = ()  # for each column, its root mean square and its noise
    notes: tuple[str, ...] = ()
    undetermined: tuple[str, ...] = ()
    failure: tuple[str, str] | None = None  # a cause and a remedy
    aim: float = 0.0  # the error below which it is not worth more work

    @property
    def error(self) -> float:
        return max(self.errors.values(), default=math.inf)


Build = Callable[[System, Model | None], Model]  # a model that starts as fine as an earlier one
Watch = Callable[[Found, float, str], None]  # is told the loss and the stage of each step, and may raise to end the run


def _with_typical(unknown: Unknown) -> Unknown:
    """The compiler sizes the fields by one value of each given column."""
    values = sorted(filter(None, unknown.given), key=abs) or [0.0]
    return replace(unknown, guess=rational(values[len(values) // 2])) if unknown.given else unknown


class Loop(ABC):
    """It aims at one error, and may stop at `passing`. Making one raises `NoWeakForm` if no model takes the system."""

    constants: Constants

    def __init__(self, system: System, build: Build, aim: float, passing: float, watch: Watch) -> None:
        self._system = replace(with_sums(system), unknowns=tuple(map(_with_typical, system.unknowns)))
        require_still_jumps(self._system)
        self._build, self.aim, self.passing, self._watch = build, aim, passing, watch
        self.series = {unknown.name: self._series_for(unknown) for unknown in system.unknowns if unknown.arguments}
        self._take(build(with_series(self._system, self.series), None))

    def _series_for(self, unknown: Unknown) -> Series:
        return Series(unknown)

    def _take(self, model: Model) -> None:
        self.model, self.constants = model, Constants(model)
        ranked = sorted(
            (each for each in self.series.values() if not each.unknown.is_law), key=lambda each: each.degree
        )
        model.resolve({name: each.degree for each in ranked for name in each.unknown.arguments})

    @abstractmethod
    def _minimum(self, start: Array, near: Prediction | None) -> Prediction | None:
        """None if the equations cannot be solved there, or anywhere else."""

    @abstractmethod
    def _assessed(self, best: Prediction) -> Found:
        """With its errors."""

    @abstractmethod
    def _resolution(self, best: Prediction) -> float:
        """The error of the fields below which they can show whether more terms, or another start, are needed."""

    def _is_doubted(self, found: Found) -> bool:
        """Whether a better minimum should be looked for."""
        return False

    def _elsewhere(self, best: Prediction) -> Prediction:
        return best

    @abstractmethod
    def _left_out(self, best: Prediction, series: Series) -> float:
        """The size of the terms that a series lacks, in units of its constants."""

    @property
    def _has_levels_only(self) -> bool:
        return any(not series.degree for series in self.series.values())

    def _found(self, prediction: Prediction) -> Found:
        return Found(self.model, self.constants, self.series, prediction, aim=self.aim)

    def columns(self, series: Series) -> list[int]:
        return [self.constants.names.index(each.name) for each in series.constants]

    def variation(self, best: Prediction, series: Series) -> float:
        """In units of its constants."""
        return max(float(np.linalg.norm(best.constants[:, self.columns(series)[1:]] - NEUTRAL, axis=1).min()), FLAT)

    def _errors(self, best: Prediction, fields: dict[str, float], errors: Array, floors: Array) -> dict[str, float]:
        """From those of the constants, in a table. A constant near zero is measured against its entry in `floors`."""
        constants, own = self.constants, self.model.own
        errors = np.nan_to_num(np.hstack([errors[:, :own], errors[:, own:].sum(0) + 0 * errors[:, own:]]), nan=math.inf)
        shares = (errors / np.maximum(np.maximum(np.abs(best.constants), floors), 1e-3 * constants.sizes)).max(0)
        found = {
            name: float(share)
            for name, share, is_term in zip(constants.names, shares, constants.is_coefficient)
            if not is_term
        }
        for name, series in self.series.items():
            miss = float(np.linalg.norm(errors[:, self.columns(series)], axis=1).max())
            found[name] = miss / self.variation(best, series)
        return fields | found

    def _ranges(self, best: Prediction, unknown: Unknown) -> tuple[Range, ...]:
        domain = self.model.problem.domain
        if not unknown.is_law:
            kinds = ((c, "periodic" if c.periodic else "closed") for c in map(domain.__getitem__, unknown.arguments))
            return tuple(Range(*window(c), kind if c.axis.finite else "open") for c, kind in kinds)  # type: ignore[arg-type]
        problem, count = lower_lines(self._system), self.model.experiments
        points = pooled(
            [sample(patch, _SAMPLED) for patch in {each.patch: 0 for each in self.model.problem.statements}]
        )
        runs = np.repeat(range(count), len(points[domain.names[0]]))
        points = {name: np.tile(np.clip(points[name], *window(domain[name])), count) for name in domain.names}
        roots = (*(each.residual for each in problem.statements), *(each.value for each in problem.observations))
        places = [leaf.args for leaf in reads(*roots) if leaf.name == unknown.name]
        ranges = []
        for arguments in zip(*places):
            values = self.model.evaluated(best, arguments, points, runs)
            low, high = min(map(np.nanmin, values)), max(map(np.nanmax, values))
            spare = 0.0 if high - low > 1e-9 * abs(high) else abs(high) or 1.0
            ranges.append(Range(float(f"{low - spare:.6g}"), float(f"{high + spare:.6g}"), "open"))
        return tuple(ranges)

    def _next(self, best: Prediction, series: Series) -> Series:
        unknown = series.unknown
        if not series.degree:
            [column] = self.columns(series)
            level, size = float(np.median(best.constants[:, column])), float(self.constants.sizes[column])
            return series.begun(level, size, self._ranges(best, unknown))
        if unknown.is_law and not all(map(Range.is_near, series.ranges, ranges := self._ranges(best, unknown))):
            return replace(series, ranges=ranges)
        is_short = self._left_out(best, series) > (allowed := self._allowed(best, series))
        return series.lengthened(best.constants[0, self.columns(series)], allowed) if is_short else series

    def _allowed(self, best: Prediction, series: Series) -> float:
        """What a series may leave out."""
        return _MARGIN * self.aim * self.variation(best, series)

    def _wanted(self, best: Prediction) -> dict[str, Series]:
        return {name: self._next(best, each) for name, each in self.series.items()}

    def _expanded(self, best: Prediction, series: dict[str, Series]) -> Array:
        """Makes the model for other series, and gives its constants that match the best."""
        values = dict(zip(self.constants.names, best.constants.T))
        for new, old in zip(series.values(), self.series.values()):
            table = new.like(old, best.constants[:, self.columns(old)])
            values |= {each.name: column for each, column in zip(new.constants, table.T)}
        model, self.series = self._build(with_series(self._system, series), self.model), series
        self._take(model)
        self.constants.start = np.transpose([values[name] for name in self.constants.names])
        return self.constants.start

    def __iter__(self) -> Iterator[Found]:
        """Ever more accurate, until no finer model is to be had."""
        best, errors = self._minimum(self.constants.start, None), list[float]()
        if best and self.series:
            best = self._minimum(self._expanded(best, self._wanted(best)), None)
        for _ in range(_MOST_ROUNDS):
            if best is None:
                return
            found, series = self._assessed(best), self._wanted(best)
            is_doubted, fields = self._is_doubted(found), self.model.system.fields
            coarseness = max((found.errors[each.name] for each in fields), default=0.0) / self._resolution(best)
            if (is_doubted or series != self.series) and coarseness > 1:
                share = _MARGIN / coarseness  # what is missed may be only the error of the model
            elif series != self.series:
                if not (is_doubted or found.failure or found.undetermined):  # in case the time runs out
                    lacking = {
                        n: max(found.errors[n], self.aim, self._left_out(best, s) / self.variation(best, s))
                        for n, s in self.series.items()
                    }
                    yield replace(found, errors=found.errors | lacking, aim=0.0)
                best, errors = self._minimum(self._expanded(best, series), None), []
                continue
            elif is_doubted:
                best = self._elsewhere(best)
                continue
            else:
                yield found
                share, errors = _MARGIN * min(1, found.aim / max(found.error, 1e-300)), [*errors, found.error]
            earlier = min(errors[:-_PATIENCE], default=math.inf)
            if earlier < _RESOLVED and min(errors[-_PATIENCE:]) > earlier / 2:
                return
            # A model that was exact all along may only now be known to be, so that the descent goes further.
            is_refined, best = self.model.refine(share), self._minimum(best.constants, best)
            if not is_refined and best and np.array_equal(best.constants, found.prediction.constants):
                return
