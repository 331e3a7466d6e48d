"""What a condition says of a field at all times, it also says of a rate that has become a field of its own."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from pinnc.compiler.evolution.starts import Start, pulse_about
from pinnc.compiler.evolution.switching import is_kink
from pinnc.compiler.form.errors import NoWeakForm
from pinnc.compiler.statements import Lowered, Statement
from pinnc.compiler.switches import crossing
from pinnc.compiler.transforms.rate_fields import is_rate, rate_name
from pinnc.graph.calculus import derivative, replace_reads, rewrite
from pinnc.graph.lowering import lower
from pinnc.graph.nodes import FALSE, TRUE, ZERO, Node, Read, read, reads, walk


def _differentiated(problem: Lowered, residual: Node, time: str) -> Node:
    def renamed(leaf: Read) -> Node:
        if rate_name(leaf.name) not in problem.quantities:
            return leaf
        slot = problem.quantities[leaf.name].arguments.index(time)
        orders = [order - (k == slot) for k, order in enumerate(leaf.orders)]
        return leaf if orders[slot] < 0 else read(rate_name(leaf.name), orders, leaf.args)

    return replace_reads([derivative(residual, time)], renamed)[0]


def _decided(residual: Node, test: Node, value: Node) -> Node:
    return rewrite([residual], lambda node: value if node is test else node)[0]


def _impulses(start: Start, residual: Node) -> Node:
    """Where the data jump, the field must follow at once."""
    time, nodes, found = start.time, [*walk([residual])], ZERO
    kinks = {node.args[0] for node in nodes if is_kink(node)}
    for test in (node for node in nodes if node.op == "positive" and time.name in node.variables and node not in kinks):
        if (line := crossing(test.args[0])) is None:
            raise NoWeakForm("a condition on a field with a viscous term jumps at times that are not given")
        true, false = (_decided(residual, test, value) for value in (TRUE, FALSE))
        found += (true - false if line[2] > 0 else false - true) * lower(pulse_about(time, line[1]))
    return found


def rate_conditions(start: Start, statement: Statement, assigned: set[str]) -> Iterator[Statement]:
    """`assigned` names the fields that events change. A line that has the highest rate needs none."""
    problem, time, leaves = start.clock.problem, start.time, reads(statement.residual)
    has_rate = {leaf.name: rate_name(leaf.name) in problem.quantities for leaf in leaves}
    if statement.role == "equation" or not any(has_rate.values()) or any(problem.order(x, time.name) for x in leaves):
        return
    if any(is_rate(name) and not has for name, has in has_rate.items()):
        return
    if statement.role == "interface" or assigned & has_rate.keys():
        raise NoWeakForm("a field with a viscous term is tied across an interface, or to what an event changes")
    if (miss := start.miss(statement)) is None:
        raise NoWeakForm("an initial value is missing")
    moment, direction = start.clock.direction * start.moment, start.clock.direction
    impulses = _impulses(start, statement.residual) + 2 * direction * miss * lower(pulse_about(time, moment))
    derived = replace(statement, residual=_differentiated(problem, statement.residual, time.name))
    yield replace(derived, residual=start.eased(derived).residual + impulses)
    yield from rate_conditions(start, replace(derived, residual=derived.residual + impulses), assigned)
