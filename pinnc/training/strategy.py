"""Which strategies take part in a run, and in which order."""

from __future__ import annotations

from collections.abc import Iterator

from pinnc.compiler.driver import plan_problem
from pinnc.compiler.marching import marching
from pinnc.compiler.plan import Plan
from pinnc.geometry.patches import corners
from pinnc.graph.calculus import is_affine
from pinnc.runtime.perceptron import Perceptron
from pinnc.runtime.weights import Weights
from pinnc.system import System
from pinnc.training import deep
from pinnc.training.continuation import Continuation
from pinnc.training.deep import Deep
from pinnc.training.options import Options
from pinnc.training.race import Entrant
from pinnc.training.readout import Readout
from pinnc.training.recipe import Recipe
from pinnc.training.refinement import Refining
from pinnc.training.session import Session
from pinnc.training.windows import Windows

_LATTICE_DIMENSIONS = 4


def _fixes_network(options: Options) -> bool:
    return bool(options.width or options.depth or options.activation)


def _optimizer(options: Options) -> str:
    hidden = (options.width or 0) ** 2 * ((options.depth or deep.DEPTH) - 1)
    return "adam+lbfgs" if options.optimizer == "lm" and hidden > deep.LARGEST else options.optimizer


def entrants(system: System, plan: Plan, options: Options, start: Weights | None = None) -> Iterator[Entrant]:
    """`start` goes to whichever it fits."""
    problem, optimizer = plan.problem, _optimizer(options)
    if optimizer != "lm":
        yield Entrant(f"A perceptron, by {optimizer}.", lambda session: Recipe(plan, session, optimizer, start))
        return
    if _fixes_network(options) or (problem.observations and options.physics_weight == 0):
        yield Entrant("A perceptron, by Levenberg-Marquardt.", lambda session: Deep(plan, session, start))
        return
    march = marching(system, problem)
    if march and len(problem.domain.names) == 1:
        yield Entrant(
            f"Windows along {march.axis}, as many as it takes, each a layer of sines.",
            lambda s: Windows(march, plan.scales.sizes, s),
        )
        return
    was_deep = start is not None and any(isinstance(kernel, Perceptron) for kernel in start.kernels.values())
    # The others may have lost to a perceptron before; and a lattice of frequencies is too sparse in many dimensions.
    behind = 30.0 if was_deep else 3.0 if len(problem.domain.names) > _LATTICE_DIMENSIONS else 0.0
    yield Entrant(
        "A layer of sines, whose output weights are solved for; it grows until the error is met.",
        lambda session: Refining(
            plan, session, Readout(plan, session, options.aim, start=start), restarts=0 if march else 4
        ),
        behind,
    )
    if march:
        yield Entrant(
            f"If that is slow: windows along {march.axis}.",
            lambda s: Windows(march, plan.scales.sizes, s),
            behind + 0.2,
        )
    if corners(problem.domain):
        yield Entrant(
            "If that is slow: more singular terms at the corners.", lambda s: _thorough(plan, s, start), behind + 0.5
        )
    if not march and not problem.observations and not all(is_affine(s.residual) for s in problem.equations):
        yield Entrant(
            "If that stalls: continuation from the linear part of the equations.",
            lambda s: Continuation(plan, s),
            behind + 1,
        )
    yield Entrant(
        "If that is slow: a growing perceptron, all of whose weights are trained by Levenberg-Marquardt.",
        lambda session: Deep(plan, session, start),
        0.0 if behind else 0.7,
    )


def _thorough(plan: Plan, session: Session, start: Weights | None) -> Readout | None:
    fuller = plan_problem(plan.problem, thorough=True)
    if len(fuller.local) == len(plan.local):
        return None
    return Readout(fuller, session, session.options.aim, "sines, with singular corners", start=start)


def describe(system: System, plan: Plan, options: Options) -> list[str]:
    lines = [entrant.description for entrant in entrants(system, plan, options)]
    if plan.problem.observations and options.physics_weight is None:
        lines.append("The equations are a constraint on the fit: their weight rises until the answer settles.")
    return lines
