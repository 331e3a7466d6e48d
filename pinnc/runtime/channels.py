"""The bookkeeping of Taylor mode: which derivatives travel through a network, and how they combine."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from itertools import product
from math import comb, prod

Orders = tuple[int, ...]
Terms = list[tuple[int, int, int]]  # (factor, i, j) stands for factor * a[i] * b[j]


def _below(orders: Orders) -> Iterable[Orders]:
    return product(*(range(order + 1) for order in orders))


def _minus(a: Orders, b: Orders) -> Orders:
    return tuple(i - j for i, j in zip(a, b))


def _binomial(a: Orders, b: Orders) -> int:
    return prod(map(comb, a, b))


class Channels:
    """The wanted derivatives and all those below them, lowest first; channel 0 is the value."""

    def __init__(self, wanted: frozenset[Orders]) -> None:
        self.orders = sorted({lower for orders in wanted for lower in _below(orders)}, key=lambda o: (sum(o), o))
        self.index = {orders: i for i, orders in enumerate(self.orders)}
        # D^a f(z) = sum of terms in the jets of f'(z) and of z
        self.chain: list[Terms] = [[], *(self._chain(orders) for orders in self.orders[1:])]
        # D^a (f g), in the jets of f and of g
        self.leibniz: list[Terms] = [
            [(_binomial(a, b), self.index[b], self.index[_minus(a, b)]) for b in _below(a)] for a in self.orders
        ]
        # The derivative of D^a f(z) by D^b z is binomial(a, b) D^(a-b) f'(z): terms in the jet of f' and in adjoints.
        self.adjoint: list[Terms] = [[] for _ in self.orders]
        for a, terms in enumerate(self.leibniz):
            for factor, b, rest in terms:
                self.adjoint[b].append((factor, rest, a))
        self.inner = {i for terms in self.chain for _, i, _ in terms}  # the channels of f' that f itself needs
        for i in sorted(self.inner, reverse=True):
            self.inner.update(self.index[lower] for lower in _below(self.orders[i]))

    def _chain(self, orders: Orders) -> Terms:
        axis = min((i for i, order in enumerate(orders) if order), key=lambda i: orders[i])  # fewest terms
        rest = tuple(order - (i == axis) for i, order in enumerate(orders))
        return [(_binomial(rest, b), self.index[b], self.index[_minus(orders, b)]) for b in _below(rest)]

    def __len__(self) -> int:
        return len(self.orders)


channels_for = cache(Channels)
