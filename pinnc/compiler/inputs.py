"""The last pass: the inputs of the networks, as each kind of network takes them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from pinnc.ansatz import Ansatz, Input, Network
from pinnc.compiler.plan import Plan
from pinnc.graph.calculus import Derivatives, Function, inline
from pinnc.graph.nodes import call, read, variable


def _with_ansatz(plan: Plan, ansatz: Ansatz) -> Plan:
    return replace(plan, trial=replace(plan.trial, ansatz=ansatz))


def for_perceptrons(plan: Plan) -> Plan:
    """An angle goes in as its cosine and sine, so that any network is periodic in it."""

    def embedded(network: Network) -> Iterator[Input]:
        for each in network.inputs:
            yield from (Input(call(f, each.feature), each.frequency) for f in ("cos", "sin")) if each.is_angle else [each]

    networks = tuple(replace(network, inputs=tuple(embedded(network))) for network in plan.ansatz.networks)
    return _with_ansatz(plan, replace(plan.ansatz, networks=networks))


def for_modes(plan: Plan) -> Plan:
    """A layer of sines has closed-form derivatives by its own inputs, so the chain rule moves into the graph."""
    networks, outputs = [], dict[str, Function]()
    for network in plan.ansatz.networks:
        slots = tuple(f"#{i}" for i in range(len(network.inputs)))
        inputs = tuple(replace(each, feature=variable(slot)) for each, slot in zip(network.inputs, slots))
        networks.append(replace(network, arguments=slots, inputs=inputs))
        outputs |= {name: (network.arguments, read(name, [0] * len(slots), network.features)) for name in network.outputs}
    derivatives = Derivatives()
    functions = {
        name: (arguments, inline([body], outputs, derivatives)[0]) for name, (arguments, body) in plan.ansatz.functions.items()
    }
    blocks = tuple(
        replace(block, rows=tuple(replace(row, formula=inline([row.formula], outputs, derivatives)[0]) for row in block.rows))
        for block in plan.blocks
    )
    return replace(_with_ansatz(plan, Ansatz(functions, tuple(networks), plan.ansatz.scalars)), blocks=blocks)
