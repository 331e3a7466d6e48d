"""The windows that have been solved so far, and their error.

Beside the solution runs an embedded one, as in a Runge-Kutta pair: the wider network that each error estimate steps to,
started from the last embedded solution. The gap between the two is the error, with whatever the equations have made of
the errors of earlier windows.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from pinnc.compiler.marching import Marching
from pinnc.graph.calculus import rewrite
from pinnc.graph.nodes import Given, Node, constant, given
from pinnc.graph.program import evaluate
from pinnc.runtime.modes import Modes
from pinnc.runtime.weights import Weights
from pinnc.training.candidate import Candidate
from pinnc.training.collocation import Collocation
from pinnc.training.collocation_solver import CollocationSolver
from pinnc.training.error_norm import ErrorNorm
from pinnc.training.growth import FOLLOWED
from pinnc.training.result import Piece, Pieces
from pinnc.training.slices import KnownPiece

RANGE = 1e120  # of values, each way from 1, whose errors can be squared
_LEFT = 0.3  # of what a wider network corrected: its own error
_KEPT = 512  # points of each window, on which the error is measured
_FAINT = 3e-4  # of the aim: the amplitude of a mode that the ridge suppresses
_STABLE = 0.1  # e-foldings
_ROUNDING = 2e-16  # about a unit in the last place of a double
_LOST = 0.1  # a gap, against the largest value so far, at which nothing of the solution is known any more


def standalone(piece: Piece) -> Piece:
    """With the numbers that it took from the last window written in, so that evaluating it never recurses."""

    def number(node: Node) -> Node:
        return constant(float(evaluate(node, {}))) if isinstance(node, Given) else node

    return _with_bodies(piece, lambda name, body: rewrite([body], number)[0])


def _with_bodies(piece: Piece, change: Callable[[str, Node], Node]) -> Piece:
    functions = {name: (arguments, change(name, body)) for name, (arguments, body) in piece.ansatz.functions.items()}
    return replace(piece, ansatz=replace(piece.ansatz, functions=functions))


def _white_noise(weights: Weights) -> Tensor:
    """A change of weights that gives every sine an amplitude of about 1."""
    gains = torch.cat([k.gains.repeat(k.outputs) for k in weights.kernels.values() if isinstance(k, Modes)])
    return gains.new_tensor(np.random.default_rng(0).standard_normal(len(gains))) / gains


@dataclass(frozen=True)
class Window:
    far: float
    length: float
    growth: float  # of errors within it, in e-foldings
    candidate: Candidate
    piece: Piece
    onward: KnownPiece  # what the next window starts from
    embedded: KnownPiece
    values: Tensor
    changes: Tensor
    shares: Tensor  # they add up to 1


class SolvedWindows:
    def __init__(self, marching: Marching) -> None:
        self.marching = marching
        self.windows: list[Window] = []
        self.lost_at = math.nan  # where errors first grew as large as the solution
        self._largest = torch.zeros(())

    @property
    def near(self) -> float:
        return self.windows[-1].far if self.windows else self.marching.start

    @property
    def distance(self) -> float:
        return abs(self.near - self.marching.start)

    @property
    def growth(self) -> float:
        sizes = [float(window.values.abs().max()) for window in (*self.windows[:1], *self.windows[-1:])]
        return sizes[1] / sizes[0] if sizes and sizes[0] else 1.0

    def add(self, far: float, solver: CollocationSolver, candidate: Candidate, growth: float) -> None:
        collocation, backend = solver.collocation, solver.session.backend
        [piece], embedded = candidate.solution.pieces, solver.weights
        if self.windows:
            collocation, embedded = self._embedded(solver)
        values = solver.collocation.error_norm.values(piece.weights)
        changes = collocation.error_norm.values(embedded) - values
        onward = piece
        if not self.marching.is_ordinary:
            # The next window would have to follow every ripple of this one's error. So it starts from the wider
            # network, whose own error is taken to be a share of what it corrected.
            onward, narrow = replace(piece, weights=solver.weights), solver.space.holding(piece.weights, backend)
            embedded = embedded.moved(_LEFT * (narrow.vector - solver.weights.vector))
            if growth > _STABLE:  # both networks leave out a seed that is too faint to be worth its weights
                embedded = embedded.moved(
                    _FAINT * solver.aim * math.exp(min(growth, FOLLOWED)) * _white_noise(embedded)
                )
        slices = [KnownPiece(standalone(each), backend) for each in (onward, Piece(collocation.plan.ansatz, embedded))]
        self._largest = torch.maximum(self._largest, values.abs().max())
        if math.isnan(self.lost_at) and not changes.abs().max() < _LOST * self._largest:
            self.lost_at = self.near
        shares = collocation.error_norm.shares[:_KEPT]
        measured = values[:, :_KEPT], changes[:, :_KEPT], shares / shares.sum()
        self.windows.append(
            Window(far, far - self.near, growth, candidate, standalone(piece), slices[0], slices[1], *measured)
        )

    def _embedded(self, solver: CollocationSolver) -> tuple[Collocation, Weights]:
        """The step of the last error estimate once more, from other initial values.

        Those are also rounded another way, or both solutions would leave an unstable state by the same wrong path.
        """
        last, rng = self.windows[-1], np.random.default_rng(len(self.windows))
        # The first window starts from the same rounded values in both.
        rounding = _ROUNDING * (math.exp(min(last.growth, FOLLOWED)) if len(self.windows) == 1 else 1.0)

        def from_embedded(node: Node) -> Node:
            if not isinstance(node, Given):
                return node
            value = given(last.embedded, node)
            return value * factors.setdefault((node.name, node.orders), 1 + rounding * rng.standard_normal())

        factors: dict[tuple[object, ...], float] = {}
        factor = solver.estimate.factor if solver.estimate else None
        assert factor is not None
        collocation = Collocation(
            solver.collocation.plan.mapped(lambda roots: rewrite(roots, from_embedded)), solver.session, ""
        )
        order, weights = solver.collocation.objective.order, solver.weights
        parts = {
            b: collocation.objective.part(b, dict(p.points or {}), order)
            for b, p in zip(collocation.plan.blocks, solver.parts.values())
        }
        own = factor.linear.batch.residuals(weights)
        change = factor.project(
            collocation.batch(parts, weights).residuals(weights) - own, torch.zeros_like(weights.vector)
        )
        return collocation, weights.moved(-factor.over(change))

    def _measured(self, windows: Sequence[Window], shares: Sequence[float]) -> tuple[Tensor, Tensor, Tensor]:
        return (
            torch.cat([window.values for window in windows], -1),
            torch.cat([window.changes for window in windows], -1),
            torch.cat([window.shares * share / sum(shares) for window, share in zip(windows, shares)]),
        )

    def errors(self, error_norm: ErrorNorm) -> dict[str, float]:
        return error_norm.errors(*self._measured(self.windows, [window.length for window in self.windows]))

    def units(self, error_norm: ErrorNorm) -> Tensor:
        """Each window counts the same, since on an infinite interval the last one may be longer than all others."""
        return error_norm.units(*self._measured(self.windows, [1.0] * len(self.windows)))

    def latest_errors(self, error_norm: ErrorNorm) -> dict[str, float]:
        last = self.windows[-1]
        return error_norm.errors(last.values, last.changes, last.shares, self.units(error_norm))

    def constant(self, values: Mapping[str, float]) -> Piece:
        """A piece for what lies beyond the windows. Where no value is given, it has none."""
        return _with_bodies(self.windows[-1].piece, lambda name, body: constant(values.get(name, math.nan)))

    def joined(self, errors: dict[str, float], beyond: Piece | None = None, count: int | None = None) -> Candidate:
        """Of the first `count` windows, or of all."""
        pieces = [*(window.piece for window in self.windows[:count]), *([beyond] if beyond else [])]
        joints = [window.far for window in self.windows][: len(pieces) - 1]
        order = 1 if self.marching.span > 0 else -1
        solution = Pieces(tuple(pieces[::order]), self.marching.axis if joints else None, tuple(joints[::order]))
        residual = max((window.candidate.residual for window in self.windows), default=1.0)
        finest = max((window.candidate.order for window in self.windows), default=32)
        return Candidate(solution, errors, residual, order=finest)
