"""First guesses as rows. A network is fitted to a guess, and the trial function never holds it: a kink in the guess,
or a break of periodicity, would else be in the solution too.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from pinnc.compiler.plan import Block, Plan, Row
from pinnc.compiler.statements import Lowered
from pinnc.geometry.domain import Place
from pinnc.geometry.patches import patches
from pinnc.graph.nodes import Node, wrap


def with_guesses(problem: Lowered, guesses: Mapping[str, Node | float]) -> Lowered:
    changed = {name: replace(problem.quantities[name], guess=wrap(guess)) for name, guess in guesses.items()}
    return replace(problem, quantities=problem.quantities | changed)


def towards_guesses(plan: Plan) -> Plan:
    """The same trial functions, with rows that vanish where each quantity equals its guess."""
    problem = plan.problem
    rows = tuple(
        Row((plan.ansatz.functions[name][1] - quantity.guess) / plan.scales.sizes[name], quantity.source)
        for name, quantity in problem.quantities.items()
        if quantity.guess is not None
    )
    inside = tuple(patches(problem.domain, Place()))
    block = Block("condition", rows, inside, len(problem.domain.names))
    return replace(plan, problem=replace(problem, observations=()), blocks=(block,))
