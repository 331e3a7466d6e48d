"""The checks that need no training."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from pinnc.compiler.inputs import for_perceptrons
from pinnc.compiler.lowering import lower_system
from pinnc.compiler.plan import Plan
from pinnc.errors import Source
from pinnc.reports.layout import shortened
from pinnc.runtime.backend import Torch
from pinnc.runtime.initial import perceptrons
from pinnc.runtime.weights import Weights
from pinnc.system import System
from pinnc.verification.numeric import values_of
from pinnc.verification.reference import Solutions, applied
from pinnc.verification.report import Check
from pinnc.verification.residuals import Known, Miss, Rows, lines_of, measured_lines
from pinnc.verification.singular import across_kinks, flux_misses
from pinnc.verification.solutions import broken_periods

ROUND_OFF = 1e-10
TYPED = 1e-6  # an `exact` line may hold rounded constants
PERTURBATION = 0.01  # a change in a field or an unknown that the residuals must show


def _quoted(source: Source | None) -> str:
    return f"{source.label} (`{shortened(source.statement, 60)}`)" if source else "a line"


def _verdict(name: str, claim: str, misses: Iterable[Miss], tolerance: float, others: Iterable[str] = ()) -> Check:
    worst = {miss.source: miss for miss in sorted(misses, key=lambda miss: miss.size)}
    faults = [
        f"{_quoted(miss.source)} is "
        + (f"missed by {miss.size:.1e} of the size of its terms" if np.isfinite(miss.size) else "not met")
        + (f" at {miss.where}" if miss.where else "")
        for miss in sorted(worst.values(), key=lambda miss: miss.source.line if miss.source else 0)
        if miss.size > tolerance
    ]
    largest = max((miss.size for miss in worst.values()), default=0.0)
    faults += others
    return Check(name, not faults, f"{claim} (largest miss {largest:.0e})", tuple(faults))


def residuals_vanish(manufactured: System) -> list[Check]:
    """On the solution, and on no perturbation of any one field or unknown."""
    problem = lower_system(manufactured)
    known = Known(manufactured, problem, dict(manufactured.exact))
    lines = [*lines_of(problem, problem.statements), *measured_lines(problem)]
    misses = [known.miss(line, known.weights()) for line in lines]
    unseen = tuple(
        f"no line notices a change in {name}"
        for name in known.sizes
        if not any(known.miss(line, known.weights(name, PERTURBATION)).size > 100 * ROUND_OFF for line in lines)
    )
    return [
        _verdict("residuals", "the compiled residuals vanish on the manufactured solution", misses, ROUND_OFF),
        Check("perturbed", not unseen, f"they do not when a field or unknown changes by {PERTURBATION:.0%}", unseen),
    ]


def agrees_with_sympy(system: System, solutions: Solutions) -> Check:
    """The lines as they are written, so that their sources and integrals count too."""
    problem = lower_system(system)
    known = Known(system, problem, solutions)
    parts = defaultdict(list)  # real and imaginary
    for line in lines_of(problem, (s for s in problem.statements if s.role != "interface")):
        assert line.statement is not None
        parts[id(line.statement.equation), line.statement.patch].append(line)
    misses = []
    for lines in parts.values():
        first = lines[0]
        assert first.statement is not None
        found, bulk, doubt = np.stack([known.evaluate(line, known.weights()) for line in lines], axis=1)
        plain = applied(first.statement.equation.residual, system, solutions)
        wanted, rough = (values_of(plain, system, first.points | first.statement.fixed, order) for order in (32, 20))
        # The compiler drops a part that is identically zero, and then there is one row for the two parts.
        gap = np.min([np.abs(row - wanted) for row in (found[0] + 1j * found[1:].sum(0), 1j * found[0])], axis=0)
        doubt = doubt.sum(0) + 10 * np.abs(wanted - rough).max()
        misses.append(known.judged(first, gap, bulk.sum(0) + np.abs(wanted), doubt))
    return _verdict("sympy", "each compiled line has the value that SymPy gives it", misses, 1e3 * ROUND_OFF)


def random_weights(plan: Plan, rng: np.random.Generator) -> Weights:
    """For a plan that went through `for_perceptrons`."""
    weights = perceptrons(plan.ansatz, 8, 2, "sin", rng, Torch())
    return weights.moved(Torch().array(rng.normal(0, 0.2, len(weights))))


def hard_conditions_hold(plan: Plan, rng: np.random.Generator) -> Check:
    plan = for_perceptrons(plan)
    problem = plan.problem
    hard = [statement for statement in problem.conditions if statement not in plan.trial.soft]
    if not hard:
        return Check("hard", True, "no condition is hard")
    rows, draws = Rows(problem, plan.ansatz, plan.scales.sizes), [random_weights(plan, rng) for _ in range(3)]
    misses = [rows.miss(line, weights) for line in lines_of(problem, hard) for weights in draws]
    return _verdict("hard", "the hard conditions hold under random weights", misses, ROUND_OFF)


def exact_lines_hold(system: System) -> Check:
    """Measurements are left out, as they have noise."""
    problem = lower_system(system)
    known = Known(system, problem, dict(system.exact))
    lines = list(lines_of(problem, [*problem.statements, *across_kinks(system)]))
    misses = [known.miss(line, known.weights()) for line in lines if known.covers(line)]
    which = "every line" if len(misses) == len(lines) else "every line that reads nothing else"
    misses += flux_misses(known)
    periods = [f"{name} is not periodic in {x}" for name, f in system.exact for x in broken_periods(system, f)]
    return _verdict("exact", f"the `exact` solution satisfies {which}", misses, TYPED, periods)
