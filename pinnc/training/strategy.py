"""Which strategies take part in a run, and in which order."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Literal

from pinnc.compiler.analysis.candidates import searched
from pinnc.compiler.analysis.turning import normalisation
from pinnc.compiler.driver import plan_problem
from pinnc.compiler.enrichment.carriers import carrier_waves
from pinnc.compiler.marching import marching
from pinnc.compiler.plan import Plan
from pinnc.graph.calculus import is_affine
from pinnc.runtime.perceptron import Perceptron
from pinnc.runtime.weights import Weights
from pinnc.system import System
from pinnc.training import gauss_newton_trainer
from pinnc.training.collocation_solver import CollocationSolver
from pinnc.training.continuation import Continuation
from pinnc.training.eigenvalues import towards_nearest_mode
from pinnc.training.first_order_trainer import FirstOrderTrainer
from pinnc.training.gauss_newton_trainer import GaussNewtonTrainer
from pinnc.training.options import Options
from pinnc.training.race import Entrant
from pinnc.training.refinement import Refining
from pinnc.training.search import Search, Searching
from pinnc.training.session import Session
from pinnc.training.windows import Windows

_LATTICE_DIMENSIONS = 4  # in more, a lattice of frequencies is too sparse
_PERCEPTRON = "a growing perceptron, all of whose weights are trained by Levenberg-Marquardt."


def fixes_network(options: Options) -> bool:
    return bool(options.width or options.depth or options.activation)


def _optimizer(options: Options) -> str:
    hidden = (options.width or 0) ** 2 * ((options.depth or gauss_newton_trainer.DEPTH) - 1)
    return "adam+lbfgs" if options.optimizer == "lm" and hidden > gauss_newton_trainer.LARGEST else options.optimizer


def entrants(system: System, plan: Plan, options: Options, start: Weights | None = None) -> Iterator[Entrant]:
    """`start` goes to whichever it fits."""
    if searched(plan.problem) and options.physics_weight != 0:
        search = Search(plan, start)
        for entrant in _entrants(system, plan, options, start, lambda _: (search.plan, search.weights)):
            yield replace(entrant, build=partial(Searching.around, search, entrant.build))
    else:
        yield from _entrants(
            system, plan, options, start, cache(lambda session: (towards_nearest_mode(plan, session), start))
        )


def _entrants(
    system: System,
    plan: Plan,
    options: Options,
    start: Weights | None,
    outset: Callable[[Session], tuple[Plan, Weights | None]],
) -> Iterator[Entrant]:
    """`outset` gives the plan and the start anew, with what has been learnt since about where to begin."""
    problem, optimizer, dimension = plan.problem, _optimizer(options), len(plan.problem.domain.names)
    march, is_linear = marching(system, problem), all(is_affine(s.residual) for s in problem.equations)

    def sines(session: Session) -> Refining:
        plan, start = outset(session)
        solver = CollocationSolver(plan, session, options.aim, start=start)
        return Refining(plan, session, solver, restarts=0 if march else 4)  # windows follow a front better

    def sines_with(extra: Literal["corners", "waves"], session: Session) -> CollocationSolver | None:
        plan, start = outset(session)
        fuller = plan_problem(plan.problem, extra)
        is_new = len(fuller.enrichments) > len(plan.enrichments)
        return CollocationSolver(fuller, session, options.aim, f"sines, with {extra}", start) if is_new else None

    def perceptron(session: Session) -> GaussNewtonTrainer:
        plan, start = outset(session)
        return GaussNewtonTrainer(plan, session, start)

    def recipe(session: Session) -> FirstOrderTrainer:
        plan, start = outset(session)
        return FirstOrderTrainer(plan, session, optimizer, start)

    if optimizer != "lm":
        yield Entrant(f"A perceptron, by {optimizer}.", recipe)
        return
    if fixes_network(options) or (problem.observations and options.physics_weight == 0):
        yield Entrant("A perceptron, by Levenberg-Marquardt.", perceptron)
        return
    if march and dimension == 1:
        description = f"Windows along {march.axis}, as many as it takes, each a layer of sines."
        yield Entrant(description, partial(Windows, march, plan.scales.sizes))
        if not all(march.orders.values()):  # a constraint may rule out exact restarts
            yield Entrant("If that fails: one layer of sines for the whole interval.", sines, 10.0, rescues=True)
        return
    was_perceptron = start is not None and any(isinstance(kernel, Perceptron) for kernel in start.kernels.values())
    # The others may have lost to a perceptron before; and a lattice of frequencies is too sparse in many dimensions.
    wait = 30.0 if was_perceptron else 3.0 if dimension > _LATTICE_DIMENSIONS else 0.0
    if wait:
        yield Entrant(f"First: {_PERCEPTRON}", perceptron)
    if carrier_waves(problem):
        yield Entrant(
            "The waves of the data, with networks for amplitudes.",
            partial(sines_with, "waves"),
            wait,
            is_fast_path=True,
        )
        wait += 0.5
    yield Entrant(
        "A layer of sines, whose output weights are solved for; it grows as needed.", sines, wait, is_fast_path=True
    )
    if march:
        windows = partial(Windows, march, plan.scales.sizes)
        # They take their turn sooner where each size of one large network needs many steps.
        yield Entrant(f"If that is slow: windows along {march.axis}.", windows, wait + (0.2 if is_linear else 0.06))
    if len(problem.domain.space) == 2:
        yield Entrant("If that is slow: more terms at the corners.", partial(sines_with, "corners"), wait + 0.5)
    if not march and not (problem.observations or problem.guesses or is_linear or normalisation(problem)):
        description = "If that stalls: continuation from the linear part of the equations."
        yield Entrant(description, partial(Continuation, plan), wait + 0.5, rescues=True)
    if not was_perceptron and dimension <= _LATTICE_DIMENSIONS:
        yield Entrant(f"If that is slow: {_PERCEPTRON}", perceptron, wait + 0.7)


def describe(system: System, plan: Plan, options: Options) -> list[str]:
    lines = [entrant.description for entrant in entrants(system, plan, options)]
    if plan.problem.observations and options.physics_weight is None:
        lines.append("The equations are a constraint on the fit: their weight rises until the answer settles.")
    if searched(plan.problem) and options.physics_weight != 0:
        lines.append("If the fit explains the data poorly, it is tried again from other values of the unknowns.")
    if normalisation(plan.problem) and not plan.problem.guesses:
        lines.insert(0, "The mode nearest the guess is picked first, by shift and invert.")
    return lines
