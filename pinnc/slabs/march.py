"""One pass through time: slab after slab, each as long and with as many cells as its own error allows."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from pinnc.compiler.evolution.evolution import GAP, Evolution
from pinnc.compiler.statements import FAR
from pinnc.geometry.levels import Array
from pinnc.slabs.assembly import Numbers, Programs
from pinnc.slabs.endless import Endless
from pinnc.slabs.events import Events
from pinnc.slabs.hidden import Lookout
from pinnc.slabs.lengths import Lengths
from pinnc.slabs.measure import Roughness, Units, in_space, norms, tail
from pinnc.slabs.mesh import SlabMesh
from pinnc.slabs.radau import radau
from pinnc.slabs.stability import Probe
from pinnc.slabs.stages import StageNewton
from pinnc.slabs.start import make_consistent, opening_time
from pinnc.slabs.stepper import Stepper
from pinnc.slabs.switches import Crossing, Stops
from pinnc.slabs.trajectory import Ended, Stall, Trajectory

# By dimension: a degree at no accuracy, what each digit adds, and the most.
_IN_TIME = {0: (5.0, 0.55, 11), 1: (3.0, 0.55, 9), 2: (2.0, 0.55, 7), 3: (1.0, 0.55, 5)}
_IN_SPACE = {1: (5.0, 0.7, 14), 2: (3.0, 0.8, 10), 3: (3.0, 0.55, 7)}
_NEWTON = 0.003  # the share of the tolerance that Newton's method may leave: what it leaves adds up
_GROWTH = 0.5  # factors e for each stage, by which a disturbance should grow in one slab at most
_MOST_PROBED = 1e4  # slabs in the span, up to which that is seen to: a faster growth soon shows in the fields
_COLLOCATED = 2.0  # collocation misses by this many times as much as the best polynomial does
_KINK = 0.05  # of what a jump in a rate could cost before the first stage: a stiff field makes lesser ones itself
_OVERRUN = 1.5  # a slab stands if it misses the tolerance by less than this
_SHORTEST, _MOST_FORCED = 1e-12, 30  # of the time: such a slab stands whatever its error, but only so many in a row
_BRIEF = 1 / 8  # of the span: within this time after a switch the fields in space may be rougher
_DIPS = 300  # slabs in the time so far, up to which a field that dips keeps its own digits
_SLAB = 300  # weights, whose work is about that of Python for one slab
_MISSED = 3.0  # a slab that has stepped over a peak counts as this many times too long
_ROUND_OFF = 2e-16
_HUGE = 1e3  # times its size: a field that cannot be followed beyond this blows up


@dataclass(frozen=True)
class Settings:
    tolerance: float
    units: Array | None = None  # of the fields, from an earlier pass
    is_unstable: bool = False  # an earlier pass has seen disturbances grow
    stride: float = 1.0  # scales the limits on a slab that the tolerance does not set, so that passes differ in all
    free: float = 0.3  # the value of FREE
    most_slabs: float = math.inf
    until: float = math.inf  # by the clock


def _degree(rule: tuple[float, float, int], tolerance: float) -> float:
    return min(rule[0] - rule[1] * math.log10(tolerance), rule[2])


_programs = lru_cache(maxsize=4)(Programs)


class March:
    def __init__(
        self, evolution: Evolution, settings: Settings, constants: Array, nudges: Sequence[Array] = ()
    ) -> None:
        """Each of the `nudges` is a small change of the constants, whose effect is carried along."""
        self.evolution, self.settings, tolerance = evolution, settings, settings.tolerance
        members = constants + np.array([0 * constants, *nudges])
        self.path = Trajectory(evolution, members, np.array([each.max() for each in nudges]), tolerance)
        self._rule = radau(2 * max(1, round((_degree(_IN_TIME[evolution.dimension], tolerance) - 1) / 2)) + 1)
        self._mesh = (
            SlabMesh(evolution.form, round(_degree(_IN_SPACE[evolution.dimension], tolerance)))
            if evolution.form
            else None
        )
        space = self._mesh.space if self._mesh else None
        self.stepper = stepper = Stepper(_programs(evolution), self.path, self._rule, space, settings.free)
        self._stops, self._lengths = Stops(evolution, constants), Lengths(stepper, settings.stride)
        self._events, self._endless = Events(stepper, self._stops, tolerance), Endless(self.path)
        self._newton, self._probe, self._lookout = StageNewton(), Probe(stepper.state), Lookout(evolution)
        self._units = Units(evolution, settings.units, tolerance, settings.is_unstable)
        self._end, self._forced = min(evolution.end, evolution.start + FAR * evolution.time.reach, settings.until), 0
        self._slope: Array | None = None  # the first guess for the next slab, as a rate

    def _remesh(self) -> None:
        assert self._mesh is not None
        self._newton.forget()
        slopes = [] if self._slope is None else [self._slope]
        self._probe.state, *slopes = self.stepper.move_to(self._mesh.space, [self._probe.state, *slopes])
        self._slope = slopes[0] if slopes else None
        if not self.path.slabs and not self._events.fired and GAP not in self.evolution.variables:
            self.stepper.restart()

    def _begin(self) -> None:
        """Cells for the initial values, the side of each lock, and values for the fields that have no rate."""
        stepper = self.stepper
        while self._mesh:
            # A first rate soon becomes a change of the field.
            states = stepper.state[:, 0] * self._lengths.planned ** np.arange(len(stepper.state))[:, None, None]
            allowed = self.settings.tolerance * self._units.of(stepper.system, states[:1])
            if (rough := in_space(stepper.system, [states], allowed)).excess < 1 or not self._mesh.adapt(rough, False):
                break
            self._remesh()
        self._events.set_locks()
        make_consistent(stepper, units := self._units.of(stepper.system, stepper.state[0, :1]))
        if GAP in self.evolution.variables:
            self._lengths.planned = opening_time(stepper, units)

    def _stall(self) -> Ended:
        evolution, when = self.evolution, self.path.when
        usual = evolution.sizes + np.abs([evolution.scales.offsets.get(name, 0) for name in evolution.names])
        if np.any(norms(self.stepper.system, self.stepper.state[0, 0]) * evolution.is_smooth > _HUGE * usual):
            cause = f"the solution appears to blow up near {when}"
            return Ended(Stall(cause, "End the domain earlier, or check the signs.", True))
        remedy = "Look there for a root or a logarithm that leaves its range, a division by zero, or a blow-up."
        return Ended(Stall(f"did not converge: the solution could not be followed beyond {when}", remedy))

    def _switch(self, crossing: Crossing) -> None:
        self._lengths.planned, self._slope = min(self._lengths.planned, self._events.switch(crossing)), None
        self._newton.forget()

    def _scales(self, states: Array, length: float) -> Array:
        """The size of each field, for a slab with these states."""
        keeps_digits = self.settings.is_unstable and _DIPS * length > self.stepper.time - self.evolution.start
        return self._units.of(self.stepper.system, states, keeps_digits)

    def _solved(self, end: float) -> Array | None:
        stepper, length = self.stepper, end - self.stepper.time
        slope = stepper.state[1] * (stepper.system.orders > 1)[:, None] if self._slope is None else self._slope
        slab, guess = stepper.stages(end), slope[:, None] * (length * self._rule.points[:, None, None])
        scales = self._scales(stepper.state[0, :1], length)
        changes = self._newton.solve(slab, guess, scales, _NEWTON * self.settings.tolerance)
        return None if changes is None else slab.values(changes)

    def _at_nodes(self, values: Array, end: float, some: list[int]) -> tuple[Array, Numbers]:
        stepper, rates = self.stepper, values[:, 0, some]
        times = stepper.time + (end - stepper.time) * (1 - 1e-9) * self._rule.nodes[None, some]
        return rates, stepper.numbers(times, rates, lambda: stepper.slab(values[0], end))

    def _survey(self, values: Array, end: float, allowed: Array, scales: Array) -> tuple[Roughness | None, bool]:
        """Of the fields in space, and whether the slab has stepped over a peak."""
        system, stages, rough, has_missed = self.stepper.system, self._rule.stages, None, False
        if self._mesh:
            rates, numbers = self._at_nodes(values, end, [stages // 2, stages])
            rough = in_space(system, rates, allowed, numbers, scales if self.evolution.has_varying_stiffness else None)
        if self._lookout:
            cells, has_missed = self._lookout(system, *self._at_nodes(values, end, [*range(stages + 1)]))
            if rough and cells.any():
                rough = rough._replace(
                    excess=max(rough.excess, 2 * _OVERRUN), indicators=rough.indicators + (2 * _OVERRUN) ** 2 * cells
                )
        return rough, has_missed

    def _allowed(self, scales: Array, end: float) -> Array:
        """The error of each field. What is over quickly counts for little in the mean, if diffusion wipes it out."""
        evolution, allowed = self.evolution, self.settings.tolerance * scales
        if evolution.is_diffusive and not self.settings.is_unstable:
            allowed[: evolution.spatial] *= max(1.0, _BRIEF * evolution.span / (end - self._events.last)) ** (1 / 3)
        return allowed

    def _errors_in_time(self, values: Array, length: float) -> Array:
        stepper, system, fields = self.stepper, self.stepper.system, values[0, 0]
        errors = _COLLOCATED * tail(norms(system, np.tensordot(self._rule.to_series, fields - fields[0], 1)).T)
        if stepper.time != self._events.last and stepper.time not in self._stops.times:
            # A kink before the first stage shows only as a jump in the highest rate of a lumped field.
            orders = system.orders[system.cells * system.spatial :]
            jumps = (values[:, 0, 0] - stepper.state[:, 0])[orders, np.arange(-len(orders), 0), 0]
            kinks = _KINK * self._rule.points[0] * np.abs(jumps) * length**orders * (orders > 0)
            errors[system.spatial :] = np.maximum(errors[system.spatial :], kinks)
        return errors

    def _attempt(self) -> None:
        stepper, lengths = self.stepper, self._lengths
        end = lengths.next_end(stepper.time, min(self._stops.after(stepper.time), self._end), stepper.longest)
        crossing = self._events.crossing(end)
        if crossing and (end := crossing.time) == stepper.time:
            self._switch(crossing)
            return
        is_forced = end - stepper.time < _SHORTEST * max(abs(stepper.time), 1e-20 * self.evolution.span)
        if (values := self._solved(end)) is not None:
            self._judge(values, end, crossing, is_forced)
        elif is_forced:
            raise self._stall()
        else:
            lengths.after_failure(end - stepper.time)
            self._slope = None

    def _judge(self, values: Array, end: float, crossing: Crossing | None, is_forced: bool) -> None:
        """A slab that was solved is kept, or it is tried again shorter or with finer cells."""
        stepper, evolution, mesh, stages = self.stepper, self.evolution, self._mesh, self._rule.stages
        scales = self._scales(values[0, 0], length := end - stepper.time)
        errors, allowed = self._errors_in_time(values, length), self._allowed(scales, end)
        excess = float(np.max(errors / allowed * evolution.is_smooth))
        growth, probe = self._probe.through(stepper.system, self._newton.solver, length, scales)
        swelling = min(growth / (_GROWTH * stages * self.settings.stride), _MOST_PROBED * length / evolution.span)
        rough, has_missed = self._survey(values, end, allowed, scales)
        ratio = max(excess ** (1 / (stages + 1)), swelling, _MISSED * has_missed)
        if is_too_long := not is_forced and (has_missed or max(excess, swelling) > _OVERRUN):
            self._lengths.after_rejection(length, ratio, stepper.time == self._events.last)
            self._slope = self._slope if ratio < 2 else None
        if mesh and rough and rough.excess > max(_OVERRUN, excess * is_too_long) and mesh.adapt(rough, False):
            self._remesh()
        elif not is_too_long:
            if (forced := (self._forced + 1) * is_forced) > _MOST_FORCED:
                raise self._stall()
            self._forced, self._probe.state, self.path.growth = forced, probe, self.path.growth + max(growth, 0.0)
            self._lengths.after_success(length, end, ratio, self._newton.iterations, end in self._stops.narrow)
            if rough:
                errors[: evolution.spatial] = np.hypot(errors[: evolution.spatial], rough.errors)
            if (found := self._events.crossing(end, values)) and not (crossing and found.time > end - 1e-10 * length):
                crossing = found
            self._accept(values, end, errors + self._newton.noise * scales, crossing)
            if mesh and rough and stepper.time < self._end and crossing is None and mesh.adapt(rough, True):
                self._remesh()

    def _accept(self, values: Array, end: float, errors: Array, crossing: Crossing | None) -> None:
        stepper, system, fields = self.stepper, self.stepper.system, values[0, 0]
        if crossing and crossing.delays is None:
            stepper.state = values[:, :, 0]
            self._switch(crossing)
            return
        self._units.accept(system, fields)
        # The last slope is a good guess only if it would have been one for this slab.
        change, scales = fields[-1] - fields[0], self._units.of(system, fields) / self.evolution.is_smooth
        missed = norms(system, change - (end - stepper.time) * values[1, 0, -1]) / scales
        moved = norms(system, change) / scales
        self._slope = values[1, :, -1] if 2 * missed @ missed < moved @ moved else None
        delays = 0 * stepper.delays if crossing is None or crossing.delays is None else crossing.delays
        stepper.advance(values, end, errors, crossing.time if crossing else end, delays)
        if crossing and stepper.time < self._end:
            self._switch(crossing)
        elif math.isinf(self.evolution.end):
            is_quiet = self._stops.after(end) == math.inf and not self._events.crossing(self._end)
            # Round-off in the fluxes makes what is conserved drift, by more the longer the slab.
            drift = _ROUND_OFF * self._newton.solver.jacobian.stiffness * self._newton.solver.length * bool(self._mesh)
            self._endless.after_slab(
                float(np.max(moved * (moved > drift * norms(system, fields[-1]) / scales))), is_quiet
            )

    @np.errstate(all="ignore")
    def run(self, observe: Callable[[March], bool] = lambda march: True) -> Trajectory:
        """`observe` is called before each attempt at a slab, and says whether to go on."""
        try:
            self._begin()
            while self.stepper.time < self._end:
                if len(self.path.slabs) >= self.settings.most_slabs or not observe(self):
                    cause = f"did not converge: the solution had been followed only as far as {self.path.when}"
                    raise Ended(Stall(cause, "Allow more time with --time-limit, or ask for less with --tol."))
                self._attempt()
                self.path.work += _SLAB + self.stepper.system.is_used.size ** (1 + (self.evolution.dimension > 1) / 4)
        except Ended as ended:
            [self.path.failure] = ended.args
        return self.path
