"""An integrand at the nodes of some panels: its share of the residual and of the Jacobian."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache

import numpy as np

from pinnc import deadline
from pinnc.compiler.form.integrands import FROZEN, Integrand, Slot
from pinnc.galerkin.separable import Slopes, flat_axes, separated
from pinnc.galerkin.space import CHUNK, Orders, Samples
from pinnc.geometry.levels import Array
from pinnc.graph.calculus import partials
from pinnc.graph.nodes import Node, Read, Variable
from pinnc.graph.program import Program

Fields = Callable[[Orders], Array]  # the Legendre coefficients of any derivative of the fields
_WORTH_SEPARATING = 2e6  # products in a sum over the nodes of all panels


class State:
    """The values that expressions read on some panels, which have a cell on one side or on both."""

    def __init__(self, sides: Sequence[Samples], columns: Mapping[Node, Array], fields: Fields) -> None:
        self.sides, self.columns, self.shape = sides, dict(columns), sides[0].panels.weights.shape
        self._values = cache(lambda side, orders: sides[side].values(fields(orders)))

    def _input(self, node: Node) -> Array:
        if isinstance(node, Variable):
            return self.columns[node]
        assert isinstance(node, Read)
        side, field, orders = Slot.of(node)
        return self._values(side % FROZEN, orders)[..., field]

    def run(self, program: Program) -> list[Array]:
        """Each output broadcasts to the shape of the nodes."""
        return program(map(self._input, program.inputs))

    def stacked(self, program: Program) -> Array:
        """The outputs along a last axis."""
        outputs = self.run(program)
        found = np.empty((*self.shape, len(outputs)))
        for k, values in enumerate(outputs):
            found[..., k] = values
        return found


class Integral:
    """An integrand, compiled."""

    def __init__(self, integrand: Integrand, fields: int) -> None:
        slopes = {(test, Slot.of(leaf)): by for test, node in integrand.items() for leaf, by in partials(node).items()}
        slopes = {pair: by for pair, by in slopes.items() if pair[1].side < FROZEN}
        self.tests, self.values, self._fields = list(integrand), Program(list(integrand.values())), fields
        self.pairs, self.slopes = list(slopes), Program(list(slopes.values()))

    def residual(self, state: State) -> Iterator[tuple[Orders, Samples, Array]]:
        """The values, (panels, nodes, fields), that multiply each derivative of the test functions of each side."""
        groups: dict[tuple[int, Orders], Array] = defaultdict(lambda: np.zeros((*state.shape, self._fields)))
        for (side, field, orders), values in zip(self.tests, state.run(self.values)):
            groups[side, orders][..., field] = values
        return ((orders, state.sides[side], values) for (side, orders), values in groups.items())

    def jacobian(self, state: State) -> Iterator[tuple[Array, Array, Array]]:
        """Test cells, trial cells and their blocks: (panels, fields, fields, functions, functions)."""
        terms: dict[tuple[int, int], dict[tuple[int, int], dict[Orders, list[tuple[Orders, Array]]]]] = {}
        for (test, trial), slope in zip(self.pairs, state.run(self.slopes)):
            if slope.any():
                by_test = terms.setdefault((test.side, trial.side), {}).setdefault((test.field, trial.field), {})
                by_test.setdefault(test.orders, []).append((trial.orders, np.broadcast_to(slope, state.shape)))
        (count, nodes), size = state.shape, state.sides[0].products.shape[2]
        axes = flat_axes(state.sides, terms) if count * nodes * size**2 > _WORTH_SEPARATING else np.full(count, -1)
        for axis in set(axes.tolist()):
            own, step = np.flatnonzero(axes == axis), max(1, CHUNK // (size * max(size, nodes * (axis < 0))))
            for some in (own[start : start + step] for start in range(0, len(own), step)):
                deadline.check()
                if axis < 0:
                    yield from self._by_nodes([side.take(some).trimmed() for side in state.sides], terms, some)
                else:
                    yield from separated(state.sides, terms, some, axis, self._fields)

    def _by_nodes(self, sides: Sequence[Samples], slopes: Slopes, some: Array) -> Iterator[tuple[Array, Array, Array]]:
        tables, weights = [cache(side.table) for side in sides], sides[0].panels.weights
        for (tested, tried), by_field in slopes.items():
            shape = sides[tested].products.shape[2], sides[tried].products.shape[2]
            blocks = np.zeros((len(some), self._fields, self._fields, *shape))
            for (i, j), by_test in by_field.items():
                rows = [
                    [(slope[some] * weights)[..., None] * tables[tried](orders) for orders, slope in row]
                    for row in by_test.values()
                ]
                right = np.concatenate([sum(others, first) for first, *others in rows], 1)
                np.matmul(np.concatenate([*map(tables[tested], by_test)], 1).mT, right, out=blocks[:, i, j])
            yield sides[tested].cells, sides[tried].cells, blocks
