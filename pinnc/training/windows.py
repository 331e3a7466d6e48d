"""An initial-value problem, one window after another.

Beside the solution runs a shadow: the wider network that each assessment steps to, started from the last shadow.
The gap between the two is the error, with whatever the equations have made of the errors of earlier windows.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from pinnc.compiler.driver import plan_problem
from pinnc.compiler.marching import Marching
from pinnc.graph.calculus import rewrite
from pinnc.graph.nodes import Node, constant, given
from pinnc.graph.program import evaluate
from pinnc.runtime.weights import Weights
from pinnc.training.attempt import Attempt, Trouble
from pinnc.training.course import Course
from pinnc.training.readout import Readout
from pinnc.training.refinement import Refining
from pinnc.training.result import Piece, Pieces
from pinnc.training.session import Session
from pinnc.training.slices import Slice
from pinnc.training.spectra import Outline
from pinnc.training.strides import Stride, best_degree, stride
from pinnc.training.yardstick import Yardstick

_SHORTEST = 1e-13  # of the whole interval
_TIGHTEST = 3e-14
_BOLDEST = 1e-9  # the aim of a first pass over a PDE; a tighter one may end with nothing to show at the time limit
_FLOOR = 1e-3  # of the sizes in the whole problem
_LEFT = 0.3
_KEPT = 512  # points of each window, on which the error is measured
_DEAR = 0.5  # work, above which a window is worth shortening
_RUNGS = 9  # frequencies along the axis, beyond which two windows are cheaper than one


def _standalone(piece: Piece) -> Piece:
    """With the numbers that it took from the last window written in, so that evaluating it never recurses."""

    def number(node: Node) -> Node:
        return constant(float(evaluate(node, {}))) if node.op == "given" else node

    functions = {
        name: (arguments, rewrite([body], number)[0]) for name, (arguments, body) in piece.ansatz.functions.items()
    }
    return replace(piece, ansatz=replace(piece.ansatz, functions=functions))


@dataclass(frozen=True)
class _Window:
    far: float
    length: float
    attempt: Attempt
    piece: Piece
    onward: Slice  # what the next window starts from
    shadow: Slice
    values: Tensor
    changes: Tensor
    shares: Tensor


class Windows:
    def __init__(self, marching: Marching, sizes: Mapping[str, float], session: Session) -> None:
        self.marching, self.sizes, self.session = marching, sizes, session
        self.is_ordinary = len(marching.system.domain.names) == 1
        self.span = marching.end - marching.start
        # Accuracy is cheap in one dimension, and errors may grow by many decades.
        self.aim = max(_TIGHTEST, session.options.aim * (1e-3 if self.is_ordinary else 0.3))
        if not self.is_ordinary and self.aim < _BOLDEST:
            self.aim = 300 * _BOLDEST
        self.length = self.span if self.is_ordinary else self.span / 4
        self.done: list[_Window] = []
        self.is_spent, self.work, self._last_work = False, 0.0, 0.0
        self._window: Refining | None = None
        self._far, self._halved_at = marching.start, math.nan
        self._outline: Outline | None = None

    @property
    def near(self) -> float:
        return self.done[-1].far if self.done else self.marching.start

    @property
    def next_work(self) -> float:
        return self._window.next_work if self._window else self._last_work

    least_work = next_work

    @property
    def draft(self) -> Pieces | None:
        return self._joined([window.piece for window in self.done], {}).solution if self.done else None

    @property
    def is_promising(self) -> bool:
        """Whether, at the pace of the last window, the rest would take no more than a few times the work so far."""
        if not self.done:
            return self.work < 2
        # The first windows are often far shorter than the rest.
        length = abs(self.length) * (3 if abs(self.length) > 1.5 * abs(self.done[-1].length) else 1)
        return self._last_work * abs(self.marching.end - self.near) / length < 5 * self.work + 30

    def _open(self) -> Refining:
        marching, near = self.marching, self.near
        ahead = [x for x in (*marching.breaks, marching.end) if (x - near) / self.span > _SHORTEST]
        stop = min(ahead, key=lambda x: abs(x - near))
        count = math.ceil((stop - near) / self.length - 0.1)  # equal windows up to the stop leave no sliver
        self._far = stop if count <= 1 else near + (stop - near) / count
        while self._far != stop and any(abs(self._far - x) < 0.05 * abs(self._far - near) for x in marching.impulses):
            self._far = near + 0.85 * (self._far - near)
        last = self.done[-1] if self.done else None
        plan = plan_problem(
            replace(marching.window(near, self._far, last.onward if last else None), detail=30 * self.aim)
        )
        self.session.work += 0.02  # compiling
        stage = f"window {len(self.done) + 1}, {marching.axis} = {near:.4g}"
        return Refining(
            plan, self.session, Readout(plan, self.session, self.aim, stage, outline=self._outline), is_eager=True
        )

    def advance(self) -> Attempt | None:
        began = self.session.work
        window = self._window = self._window or self._open()
        readout = window.readout
        attempt = readout.advance()
        self.work += self.session.work - began
        if self._error(readout, attempt) < self.aim * 3 ** (len(readout.errors) > 3) and not attempt.trouble:
            self._accept(window, attempt)
            if self.near == self.marching.end:
                return self._finish(readout.course.yardstick)
        elif not self.is_ordinary and window.refine(attempt):
            # So large an error means that the front forms within the window: no one stretching suits both its ends.
            if attempt.error > 1e-2 and self._halved_at != self.near:
                self._halved_at = self.near
                self._shorten(0.55, readout)
        elif (factor := self._shortening(readout, attempt)) < 1:
            self._shorten(factor, readout)
            shortest = max(abs(self.span) * (_SHORTEST if self.is_ordinary else 1e-3), 1e-10 * abs(self.near))
            if abs(self.length) < shortest or (self._growth > 1e9 and abs(self.length) < 1e-6 * abs(self.span)):
                return self._give_up(attempt)
        elif readout.is_spent:
            return self._give_up(attempt)
        return self._cut_short(attempt, None) if self.session.stopped else None

    def _shorten(self, factor: float, readout: Readout) -> None:
        self.length, self._window, self._last_work = (self._far - self.near) * factor, None, readout.work

    def _error(self, readout: Readout, attempt: Attempt) -> float:
        """Relative to more than the variation within one window, which may be next to nothing."""
        yardstick, weights = readout.course.yardstick, attempt.solution.pieces[0].weights
        if not readout.assessment or (units := readout.assessment.units) is None:
            return math.inf
        values = yardstick.values(weights)
        seen = torch.cat([values, *(window.values for window in self.done[-200:])], 1)
        scale = seen.std(1)
        if self.is_ordinary:  # relative to the value itself, since what is small now may grow again
            scale = torch.maximum(values.abs().amin(1), 1e-6 * scale).minimum(values.abs().amax(1))
        # A start like sqrt(t) looks the same however short the window, so there must be a floor.
        scale = torch.maximum(scale, values.new_tensor([_FLOOR * self.sizes[name] for name in yardstick.names]))
        relative = values.new_tensor([attempt.errors[name] for name in yardstick.wholes])
        return float((relative * units / torch.maximum(units, scale)).max())

    def _stride(self, readout: Readout, attempt: Attempt) -> Stride:
        aim = self.aim * attempt.error / self._error(readout, attempt)  # in this window's own scale
        return stride(readout, self.marching.axis, aim, attempt.error)

    def _sized_like(self, readout: Readout) -> Outline:
        """Its first stage is to find the solution roughly, and the second to meet the aim."""
        return readout.outline.along(readout.input_along(self.marching.axis), best_degree(self.aim) / 2).scaled(0.65)

    def _shortening(self, readout: Readout, attempt: Attempt) -> float:
        """The factor on the length of a window that is not yet good enough; 1 if it only needs more units."""
        errors, residual = readout.errors, readout.residuals[-1]
        blindly = 0.5 if residual < 1e-3 else 0.3
        if self.is_ordinary:
            return blindly if residual > 1e-4 or len(errors) > 1 else 1.0
        rungs, best = readout.rungs(self.marching.axis), best_degree(self.aim)
        found = self._stride(readout, attempt) if attempt.error < 0.1 else None
        if found and found.degree < best and not readout.is_spent:  # what it lacks lies across the axis
            return 1.0
        if residual > (0.03 if len(errors) > 1 else 1.0):
            return blindly if not readout.course.objective.is_linear or rungs > _RUNGS else 1.0
        is_dear = readout.next_work > _DEAR and attempt.error > 3 * self.aim
        if found and attempt.error < 1e-2 and found.degree > best * (1.2 if is_dear else 2.2):
            self._outline = self._sized_like(readout)
            return min(max(found.factor, 0.25), 0.6)
        # What grows steep within a window is far easier to follow in two.
        struggles = len(errors) > 2 and errors[-1] > max(errors[-3] / 10, 30 * self.aim)
        return blindly if rungs > 2 and (readout.is_spent or struggles) else 1.0

    def _accept(self, window: Refining, attempt: Attempt) -> None:
        readout = window.readout
        course, backend = readout.course, self.session.backend
        [piece], shadow = attempt.solution.pieces, readout.weights
        if self.done:
            course, shadow = self._shadow(readout, self.done[-1].shadow)
        values = readout.course.yardstick.values(piece.weights)
        changes = course.yardstick.values(shadow) - values
        onward = piece
        if not self.is_ordinary:
            # The next window would have to follow every ripple of this one's error. So it starts from the wider
            # network, whose own error is taken to be a share of what it corrected.
            onward, narrow = replace(piece, weights=readout.weights), readout.spectra.holding(piece.weights, backend)
            shadow = shadow.moved(_LEFT * (narrow.vector - readout.weights.vector))
        slices = [Slice(_standalone(each), backend) for each in (onward, Piece(course.plan.ansatz, shadow))]
        length, shares = self._far - self.near, course.yardstick.shares[:_KEPT]
        measured = values[:, :_KEPT], changes[:, :_KEPT], shares / shares.sum() * length / self.span
        self.done.append(_Window(self._far, length, attempt, _standalone(piece), slices[0], slices[1], *measured))
        self.length = max(length, self.length, key=abs) if self._far in self.marching.breaks else length
        if self.is_ordinary:
            self.length *= 1.6 if len(readout.errors) == 1 else 1.0
        else:
            # A front that has just had to be refined is likely to grow sharper still.
            least, most = 0.7 if readout.work > _DEAR else 1.0, 1.2 if window.has_restarted else 1.8
            self.length *= min(max(self._stride(readout, attempt).factor, least), most)
            self._outline = self._sized_like(readout)
        self._window, self._last_work = None, readout.work

    def _shadow(self, readout: Readout, earlier: Slice) -> tuple[Course, Weights]:
        """The step of the last assessment once more, from other initial values."""

        def from_shadow(node: Node) -> Node:
            return given(partial(earlier, *node.data[0].args), node.data[1], node.args) if node.op == "given" else node

        factor = readout.assessment.factor if readout.assessment else None
        assert factor is not None
        course = Course(readout.course.plan.mapped(lambda roots: rewrite(roots, from_shadow)), self.session, "")
        order, weights = readout.course.objective.order, readout.weights
        parts = {
            b: course.objective.part(b, dict(p.points or {}), order)
            for b, p in zip(course.plan.blocks, readout.parts.values())
        }
        own = factor.linear.batch.residuals(weights)
        change = factor.project(course.batch(parts, weights).residuals(weights) - own, torch.zeros_like(weights.vector))
        return course, weights.moved(-factor.over(change))

    def _joined(self, pieces: list[Piece], errors: dict[str, float], trouble: Trouble | None = None) -> Attempt:
        joints = [window.far for window in self.done][: len(pieces) - 1]
        order = 1 if self.span > 0 else -1
        solution = Pieces(tuple(pieces[::order]), self.marching.axis if joints else None, tuple(joints[::order]))
        residual = max((window.attempt.residual for window in self.done), default=1.0)
        finest = max((window.attempt.order for window in self.done), default=32)
        return Attempt(solution, errors, residual, trouble=trouble, order=finest)

    def _finish(self, yardstick: Yardstick) -> Attempt:
        values, changes, shares = (
            torch.cat([getattr(w, part) for w in self.done], -1) for part in ("values", "changes", "shares")
        )
        errors = yardstick.errors(values, changes, shares)
        attempt = self._joined([window.piece for window in self.done], errors)
        # If the errors have grown too much on the way, start again with smaller ones.
        self.is_spent = self.aim <= _TIGHTEST
        wanted = min(0.2, 0.2 * self.session.options.aim / attempt.error)
        self.aim = max(_TIGHTEST, self.aim * (wanted if self.is_ordinary else max(wanted, 3e-3)))
        self.length, self.done, self._outline = self.done[0].length, [], None
        return attempt

    @property
    def _growth(self) -> float:
        sizes = [float(window.values.abs().max()) for window in (*self.done[:1], *self.done[-1:])]
        return sizes[1] / sizes[0] if sizes and sizes[0] else 1.0

    def _cut_short(self, last: Attempt, trouble: Trouble | None) -> Attempt:
        """The last window stands in for all that lies beyond it, where nothing is known."""
        pieces = [*(window.piece for window in self.done), _standalone(last.solution.pieces[0])]
        return replace(self._joined(pieces, dict.fromkeys(last.errors, math.inf), trouble), plan=last.plan)

    def _give_up(self, last: Attempt) -> Attempt | None:
        self.is_spent, where = True, f"{self.marching.axis} = {self.near:.6g}"
        if self._growth > 1e3 and abs(self.length) < 1e-3 * abs(self.span):
            cause = f"the solution appears to blow up near {where}, where it has grown {self._growth:.0e} times"
            return self._cut_short(
                last, Trouble(cause, "End the domain before that, or check the signs in the equation.")
            )
        attempt = self._cut_short(last, None)
        if self.is_ordinary:
            cause = f"did not converge: no smooth solution could be continued past {where}"
            remedy = "Check whether the equation is singular there, or leaves the range of a root or logarithm."
            return replace(attempt, doubt=last.trouble if last.trouble and not self.done else Trouble(cause, remedy))
        return attempt
