"""The fields at the start of the next slab, and the equations of that slab."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np

from pinnc.compiler.evolution.evolution import FREE, GAP, INTEGRAL, Target
from pinnc.compiler.form.errors import NoWeakForm
from pinnc.compiler.form.instant import EASED
from pinnc.galerkin.space import Space
from pinnc.geometry.levels import Array
from pinnc.graph.nodes import Node, variable
from pinnc.graph.program import Program
from pinnc.slabs.assembly import Numbers, Programs, Rates, Semidiscrete
from pinnc.slabs.mesh import transferred
from pinnc.slabs.radau import Radau
from pinnc.slabs.stages import Stages
from pinnc.slabs.switches import Locks
from pinnc.slabs.trajectory import Slab, Trajectory

_AHEAD = 1e-9  # of the time: a field that is read later than this is not read in the past
_NESTED = 2  # integrals within integrals, as in a variance
_SHAPES = 16  # of times, for which the constants are kept: many experiments in one march have hundreds
_EASING, _GAP = 0.005, 0.03  # in tolerances: the errors of easing a condition in, and of opening an empty interval


def _constants(names: Sequence[str], values: Array, members: int, times: int) -> dict[Node, Array]:
    columns = np.repeat(values[:members].T, times, 1)[..., None, None] if members > 1 else values[0]
    return dict(zip(map(variable, names), columns))


class Stepper:
    """The `state` has the shape (rates, members, blocks, functions). The `values` of a slab have nodes as a third axis.

    A switch comes a little earlier or later for each member. The next slab then begins for it after that delay.
    """

    def __init__(self, programs: Programs, path: Trajectory, rule: Radau, space: Space | None, free: float) -> None:
        self.evolution, self.path, self.rule, self.free = programs.evolution, path, rule, free
        self.system, self.locks = Semidiscrete(programs, space), Locks(self.evolution)
        self.time, self.delays = self.evolution.start, np.zeros(len(path.constants))
        self._moments = Program([moment for _, moment in self.evolution.pasts.values()])
        # Diffusion makes an error of the power 3/4 of a delay.
        self.easing = _EASING * min(path.tolerance, 1e-3) ** (4 / 3) * self.evolution.span + 1e-11 * abs(self.time)
        self.gap = _GAP * path.tolerance  # of its size, by which an empty interval is opened
        self._known: dict[tuple[Target, bytes], Array] = {}
        self._constants = lru_cache(_SHAPES)(partial(_constants, self.evolution.constants, path.constants))
        self.state: Array
        self.restart()
        if space:
            exists = space.volumes @ self.system.problem.exists / space.volumes.sum()
            path.extents = np.append(exists, np.ones(len(self.evolution.names) - len(exists)))

    def numbers(self, times: Array, rates: Rates = (), current: Callable[[], Slab] | None = None) -> Numbers:
        """For some first members, each at its row of times. Earlier values may lie in the `current` slab."""
        evolution, numbers = self.evolution, self.locks.numbers | self._constants(*times.shape)
        numbers[variable(evolution.time.name)] = times.reshape(-1, 1, 1)
        if EASED in evolution.variables:
            numbers[variable(EASED)] = np.exp((evolution.start - times.reshape(-1, 1, 1)) / self.easing)
        if evolution.pasts and current:
            moments, slab = self.system.lumped(self._moments, rates, numbers).T.reshape(-1, *times.shape), current()
            for (name, (target, _)), moment in zip(evolution.pasts.items(), moments):
                if (moment > times + _AHEAD * evolution.span).any():
                    raise NoWeakForm("a field is read at a later time")
                moment = np.maximum(np.nan_to_num(moment), evolution.start)
                if target[0] < evolution.spatial:
                    numbers[variable(name)] = self._earlier_in_space(target, moment)
                else:
                    numbers[variable(name)] = self.path.earlier(target, moment, slab).reshape(-1, 1, 1)
        return numbers

    def _earlier_in_space(self, target: Target, moments: Array) -> Array:
        """At the nodes of the cells. They are all in slabs that are done, as `longest` sees to."""
        assert self.system.space is not None
        [samples], key = self.system.space.inside, (target, moments.tobytes())
        if key not in self._known and self.path.slabs:
            places, fields = samples.panels.points.reshape(-1, self.evolution.dimension), np.array(target[:1])
            times, orders = (
                np.repeat(np.minimum(moments, self.time), len(places), 1),
                [*self.system.space.value, target[1]],
            )
            places = np.tile(places, (moments.shape[1], 1))
            self._known[key] = np.array(
                [self.path.values(fields, own, places, orders)[k] for k, own in enumerate(times)]
            )
        return self._known[key].reshape(-1, *samples.panels.weights.shape) if self.path.slabs else np.zeros(())

    @property
    def longest(self) -> float:
        """Of a slab: the shortest delay of a field in space."""
        is_in_space = [target[0] < self.evolution.spatial for target, _ in self.evolution.pasts.values()]
        if not any(is_in_space):
            return np.inf
        moments = self.system.lumped(self._moments, self.state, self.numbers(self.time + self.delays[:, None]))
        if (delay := self.time - moments[0, is_in_space].max()) < _AHEAD * self.evolution.span:
            raise NoWeakForm("a field in space is read with no delay, or at a later time")
        return float(delay)

    @property
    def now(self) -> Numbers:
        def standing() -> Slab:
            return self.slab(np.repeat(self.state[0][:, None], len(self.rule.nodes), 1), self.time + 1)

        return self.numbers(self.time + self.delays[:, None], self.state, standing)

    def slab(self, fields: Array, end: float, errors: Array | None = None) -> Slab:
        """From the values of the fields themselves. One that is only under way has no errors, and needs no cells."""
        system, space = self.system, self.system.space
        cells: Array = np.empty(0)
        series = (self.rule.to_series @ fields.reshape(*fields.shape[:2], -1)).reshape(fields.shape)
        if space and errors is not None:
            weights = np.moveaxis(system.by_cell(series), 2, 0)
            cells = space.coefficients(weights.reshape(len(space), -1, space.size)).reshape(weights.shape)
            cells = np.moveaxis(cells, 0, 2)
        lumped = series[:, :, system.cells * system.spatial :, 0].copy()
        if errors is None:
            return Slab(self.time, end, space, cells, lumped, cells, cells)
        centred, means = series[0].copy(), system.by_field(series[0, 0, :, 0])
        centred[0, :, 0] -= means[system.fields]
        moments = np.array([means, system.by_field((centred**2).sum((0, 2)))])
        return Slab(self.time, end, space, cells, lumped, errors, moments[:, : system.spatial])

    def under_way(self, fields: Array, end: float) -> Slab:
        """For some first members, each of which may have begun after a delay."""
        times = np.tile(self.time + (end - self.time) * self.rule.nodes, (len(fields), 1))
        return self.slab(self.within(fields[None], end, times)[0] if self.delays.any() else fields, end)

    def stages(self, end: float) -> Stages:
        rule, lengths = self.rule, end - self.time - self.delays
        times = (self.time + self.delays)[:, None] + lengths[:, None] * rule.points
        times[:, -1] = end - 4 * np.spacing(abs(end))  # where a table still has the slope of this slab

        def numbers(rates: list[Array]) -> Numbers:
            stages = rates[0].reshape(-1, rule.stages, *rates[0].shape[1:])
            start = self.state[0, : len(stages), None]
            return self.numbers(times[: len(stages)], rates, lambda: self.under_way(np.hstack([start, stages]), end))

        return Stages(self.system, rule, self.state, lengths, numbers)

    def within(self, values: Array, end: float, times: Array) -> Array:
        """The polynomials of the slab under way, for each member at its row of times."""
        starts = self.time + self.delays[: len(times), None]
        factors = self.rule.at((times - starts) / (end - starts))
        changes = factors @ (values - values[:, :, :1]).reshape(*values.shape[:3], -1)  # so a constant stays exact
        return values[:, :, :1] + changes.reshape(*values.shape[:2], -1, *values.shape[3:])

    def advance(self, values: Array, end: float, errors: Array, until: float, delays: Array) -> None:
        """Keeps the slab up to `until`, where each member goes on after its delay."""
        is_cut = until < end
        state = self.within(values, end, until + delays[:, None]) if is_cut or delays.any() else values
        if is_cut or self.delays.any():
            values = self.within(values, end, self.time + (until - self.time) * self.rule.nodes + 0 * delays[:, None])
        if until > self.time:
            self.path.add(self.slab(values[0], until, errors))
        self.state, self.time, self.delays = state[:, :, -1], until, delays
        self.locks.moved_on()
        self._known.clear()

    def assigned(self, state: Array, values: dict[Target, Node], numbers: Numbers) -> Array:
        system, found = self.system, state.copy()
        numbers = {**numbers, variable(FREE): np.array(self.free), variable(GAP): np.array(self.gap)}
        for is_lumped in (False, True):
            if own := {key: node for key, node in values.items() if (key[0] >= system.spatial) == is_lumped}:
                program, (fields, orders) = Program([*own.values()]), np.transpose([*own])
                if is_lumped:
                    found[orders, :, fields - len(self.evolution.names), 0] = system.lumped(program, state, numbers).T
                else:
                    weights = system.projected(program, state, numbers)
                    system.by_cell(found)[orders, :, :, fields] = np.moveaxis(weights, 2, 0)
        return found * system.is_used

    def initial(self) -> Array:
        shape = (max(1, *self.evolution.orders) + 1, len(self.delays), *self.system.is_used.shape)
        return self.assigned(np.zeros(shape), self.evolution.initial, self.numbers(np.full((shape[1], 1), self.time)))

    def restart(self) -> None:
        """From the initial values, and with the integrals that they have: an equation may divide by one."""
        self.state = self.initial()
        names, system = self.evolution.names, self.system
        own = [k - len(names) for k, name in enumerate(names) if name.startswith(INTEGRAL)]
        for _ in range(_NESTED * bool(own)):
            system.freeze(self.state, numbers := self.now)
            self.state[0][:, own, 0] += np.nan_to_num(system.residual(self.state, numbers)[:, own, 0], False, 0, 0, 0)

    def move_to(self, space: Space, others: Sequence[Array]) -> list[Array]:
        """Onto other cells, together with some other states."""
        old, self.system = self.system, Semidiscrete(self.system.programs, space)
        assert old.space is not None
        self._known.clear()
        parts = [self.state, *others]
        every = np.concatenate([part.reshape(-1, *part.shape[-2:]) for part in parts])
        weights = transferred(old.by_cell(every).swapaxes(0, 1).reshape(old.cells, -1, old.size), old.space, space)
        old.space.inside = [own.take(slice(None)) for own in old.space.inside]  # the slabs keep it without its tables
        weights = weights.reshape(len(space), len(every), -1, old.size).swapaxes(0, 1)
        every = np.hstack([weights.reshape(len(every), -1, old.size), every[:, old.cells * old.spatial :]])
        moved = np.split(every * self.system.is_used, np.cumsum([np.prod(part.shape[:-2]) for part in parts[:-1]]))
        self.state, *found = (new.reshape(*part.shape[:-2], *new.shape[1:]) for new, part in zip(moved, parts))
        return found
