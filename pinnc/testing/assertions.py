"""Assertions about equations and residuals. Each raises AssertionError, with the place where it fails."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp
import torch
from torch import Tensor

from pinnc.errors import OptionError
from pinnc.frontend.free import free_expression
from pinnc.geometry.rules import uniform_source
from pinnc.graph.calculus import inline
from pinnc.graph.lowering import Lowering
from pinnc.graph.nodes import Node
from pinnc.graph.program import Program, evaluate
from pinnc.problem import Problem, as_problem
from pinnc.runtime.backend import Torch, guarded
from pinnc.runtime.defaults import on_cpu
from pinnc.settings import options_from
from pinnc.verification.checks import exact_lines_hold
from pinnc.verification.report import Check
from pinnc.verification.solutions import resolved
from pinnc.verification.verify import verify

POINTS = 64


def require(check: Check) -> None:
    if not check.passed:
        raise AssertionError("\n".join(check.faults))


def _known(function: str | sp.Expr, coordinates: Sequence[str]) -> Node:
    first, *more = free_expression(function, coordinates=coordinates, fields=())
    if more:
        raise OptionError("a field cannot be a vector", "Give each component a name of its own.")
    return Lowering().real(first)


def as_torch(function: str | sp.Expr, *coordinates: str) -> Callable[..., Tensor]:
    """A known function as a differentiable callable, which takes a tensor for each coordinate, in order or by name."""
    program = Program(guarded([_known(function, coordinates)]), Torch())

    def callable_(*ordered: Tensor, **named: Tensor) -> Tensor:
        columns = dict(zip(coordinates, ordered)) | named
        # Tied to every coordinate, so that autograd finds a derivative of zero rather than none.
        return program.on(columns)[0] + 0 * sum(columns.values()).sin()  # type: ignore[union-attr]

    return callable_


@on_cpu()
def assert_same_residual(
    expression: str | sp.Basic,
    handwritten: Callable[..., Any],
    fields: Mapping[str, str | sp.Expr],
    domain: Mapping[str, tuple[float, float]],
    *,
    let: Mapping[Any, Any] | None = None,
    rtol: float = 1e-8,
) -> None:
    """A residual written in torch has the values of the compiled expression, on these functions.

    `handwritten` is called by keyword, with a callable for each field and a float64 vector for each coordinate. It
    returns a tensor, or one for each component of a vector expression.
    """
    names = tuple(domain)
    cube = uniform_source(0)(POINTS, len(names))
    points = {name: low + (high - low) * column for (name, (low, high)), column in zip(domain.items(), cube.T)}
    components = free_expression(expression, let=let, coordinates=names, fields=list(fields))
    functions = {name: (names, _known(function, names)) for name, function in fields.items()}
    wanted = [evaluate(row, points) for row in inline(map(Lowering().real, components), functions)]
    result = handwritten(
        **{name: as_torch(function, *names) for name, function in fields.items()},
        **{name: torch.tensor(column, requires_grad=True) for name, column in points.items()},
    )
    if isinstance(result, Tensor):
        result = result.unbind(-1) if result.shape == (POINTS, len(wanted)) else [result]
    found = [torch.as_tensor(part).detach().numpy().squeeze() for part in result]
    if [part.shape for part in found] != [(POINTS,)] * len(wanted):
        shapes = ", ".join(str(part.shape) for part in found)
        raise AssertionError(f"expected {len(wanted)} of shape ({POINTS},), but the residual gave {shapes}")
    # Where the functions solve the equation its terms cancel, and round-off goes by their own size.
    floor = 1e-13 * max((np.abs(evaluate(body, points)).max() for _, body in functions.values()), default=0)
    for index, (theirs, ours) in enumerate(zip(found, wanted)):
        gaps = np.nan_to_num(np.abs(theirs - ours), nan=np.inf)
        if not gaps.max() <= rtol * np.abs(ours).max() + floor:
            worst = gaps.argmax()
            raise AssertionError(
                f"{f'in component {index} ' * (len(wanted) > 1)}the hand-written residual is {theirs[worst]:.9g} and "
                f"the compiled one {ours[worst]:.9g} at {', '.join(f'{n} = {c[worst]:.6g}' for n, c in points.items())}"
                f", for {', '.join(f'{name} = {function}' for name, function in fields.items())}"
            )


def assert_solves(problem: Problem | str, solutions: Mapping[Any, Any]) -> None:
    """The functions satisfy every line of the problem that reads nothing else."""
    system = as_problem(problem).system
    require(exact_lines_hold(replace(system, exact=tuple(resolved(system, solutions).items()))))


@on_cpu()
def assert_verifies(
    problem: Problem | str, solutions: Mapping[Any, Any] | None = None, *, train: bool = False, **options: Any
) -> None:
    """All that `pinnc verify` checks."""
    outcome = verify(as_problem(problem).system, solutions, train=train, options=options_from(options))
    if not outcome.passed:
        raise AssertionError(outcome.text())
