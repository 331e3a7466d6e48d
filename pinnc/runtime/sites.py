"""A site is one network at one map of the sample point. All the reads there share a pass through the network."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from pinnc.ansatz import Ansatz, Network
from pinnc.errors import Unsupported
from pinnc.graph.calculus import Derivatives, substitute_all
from pinnc.graph.nodes import ZERO, Node
from pinnc.runtime.channels import Channels, channels_for


@dataclass(frozen=True)
class Site:
    network: Network
    point: tuple[Node, ...]
    channels: Channels
    inputs: tuple[tuple[Node, ...] | None, ...]  # the jet of the features: by channel, then feature; None is zero
    reads: dict[Node, tuple[int, int]]  # channel and output


def sites_of(leaves: Iterable[Node], ansatz: Ansatz) -> list[Site]:
    owner = {output: network for network in ansatz.networks for output in network.outputs}
    groups: dict[tuple[Network, tuple[Node, ...]], list[Node]] = {}
    for leaf in leaves:
        if any(argument.trained for argument in leaf.args):
            raise Unsupported(
                "a field is read at a place that itself depends on a field or an unknown",
                "Read fields at places given by the coordinates and known numbers.",
            )
        if leaf.data[0] in owner:
            groups.setdefault((owner[leaf.data[0]], leaf.args), []).append(leaf)
    derivatives = Derivatives()
    sites = []
    for (network, point), members in groups.items():
        channels = channels_for(frozenset(leaf.data[1] for leaf in members))
        inputs = []
        for orders in channels.orders:
            slopes = [derivatives.mixed(feature, network.arguments, orders) for feature in network.features]
            placed = tuple(substitute_all(slopes, dict(zip(network.arguments, point))))
            inputs.append(None if any(orders) and all(node is ZERO for node in placed) else placed)
        reads = {leaf: (channels.index[leaf.data[1]], network.outputs.index(leaf.data[0])) for leaf in members}
        sites.append(Site(network, point, channels, tuple(inputs), reads))
    return sites
