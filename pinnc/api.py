"""The functions of the package. Each checks its input before it imports torch."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from pinnc import deadline
from pinnc.errors import NotConverged, OptionError
from pinnc.files.atomic import check_writable
from pinnc.files.protection import require_no_input
from pinnc.problem import Problem, as_problem
from pinnc.runtime.defaults import on_cpu
from pinnc.settings import options_from
from pinnc.solving import deliver, partial_path, run, running

if TYPE_CHECKING:
    from pinnc.solved import Solution

Path = str | os.PathLike[str]
Given = Problem | str | os.PathLike[str]


def solve(
    problem: Given,
    *,
    let: Mapping[Any, Any] | None = None,
    data: Mapping[str, Any] | None = None,
    resume: Solution | Path | None = None,
    checkpoint: Path | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Solution:
    """Compile and train a problem, given as text, a Path or a Problem. Raises `NotConverged` unless it succeeds.

    The options are those of the command line: `tol`, `time_limit`, `seed`, `optimizer`, `lr`, `steps`,
    `physics_weight`, `device`, `shared`, `width`, `depth`, `activation`, `points` and `sampling`. `callback` is given a
    `Progress` at each step, and stops training by returning true. `resume` starts from an earlier solution.
    `checkpoint` names a file for the result; until the run ends, the best so far is kept beside it.
    If the time limit is reached before there is any solution, it raises `OutOfTime`.
    """
    with running(settings := options_from(options)) as leads:
        system = as_problem(problem, let, data).system
        if not leads:
            checkpoint, progress = None, False
        if checkpoint is not None:
            check_writable(checkpoint)
            require_no_input(checkpoint, system)
        solution = run(system, settings, _earlier(resume), checkpoint and partial_path(checkpoint), progress)
    if checkpoint is not None:
        deliver(solution, checkpoint)
    if not solution.converged:
        raise NotConverged(solution.result.cause, solution.result.remedy, solution)
    return solution


def _earlier(resume: Solution | Path | None) -> Solution | None:
    from pinnc.solved import Solution

    if isinstance(resume, str | os.PathLike):
        return load(resume)
    if not isinstance(resume, Solution | None):
        raise OptionError(f"resume cannot be {type(resume).__name__}", "Give a Solution, or the path of a saved one.")
    return resume


@on_cpu()
def load(path: Path) -> Solution:
    """A solution that `Solution.save` or `pinnc solve -o` wrote. Loading runs nothing that is in the file."""
    from pinnc.solution import storage
    from pinnc.solved import Solution

    return Solution(*storage.load(path))


def explain(problem: Given, *, let: Any = None, data: Any = None, **options: Any) -> str:
    """What the compiler makes of a problem, without training."""
    with deadline.limit(options_from(options).time_limit):
        return as_problem(problem, let, data).explain(**options)


def compile(
    problem: Given,
    network: Callable[[int, int], Any] | None = None,
    *,
    let: Any = None,
    data: Any = None,
    **options: Any,
) -> Any:
    """A `torch.nn.Module` with the hard constraints built in, round `network(n_in, n_out)` if that is given."""
    system = as_problem(problem, let, data).system
    from pinnc.modules.model import compile_model

    return compile_model(system, network, **options)


def residual(expression: Any, **options: Any) -> Any:
    """A `torch.nn.Module` that evaluates one expression on any differentiable callables."""
    from pinnc.modules.residual import Residual

    return Residual(expression, **options)


@on_cpu()
def verify(
    problem: Given,
    solutions: Mapping[Any, Any] | None = None,
    *,
    train: bool = False,
    let: Any = None,
    data: Any = None,
    **options: Any,
) -> Any:
    """A manufactured-solution test of a problem. The result has `passed`, `text()` and `json()`."""
    with running(settings := options_from(options)):
        system = as_problem(problem, let, data).system
        from pinnc.verification.verify import verify as verify_system

        return verify_system(system, solutions, train=train, options=settings)
