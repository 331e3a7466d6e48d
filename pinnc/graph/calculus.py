"""Derivatives and substitutions."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

from pinnc.graph.nodes import (
    ONE,
    ZERO,
    Node,
    build,
    call,
    select,
    summed,
    total,
    variable,
    walk,
    wrap,
)


def _bessel(sign_below: float, sign_above: float) -> Callable[[Node, Node], Node]:
    def slope(f: Node, x: Node) -> Node:
        below, above = (call(f.op, x, order=f.data + step) for step in (-1, 1))
        return 0.5 * (sign_below * below + sign_above * above)

    return slope


# The derivative of f = function(x), given both nodes.
SLOPES: dict[str, Callable[[Node, Node], Node]] = {
    "power": lambda f, x: f.data * x ** (f.data - 1),
    "sin": lambda f, x: call("cos", x),
    "cos": lambda f, x: -call("sin", x),
    "tan": lambda f, x: 1 + f**2,
    "asin": lambda f, x: (1 - x**2) ** -0.5,
    "acos": lambda f, x: -((1 - x**2) ** -0.5),
    "atan": lambda f, x: 1 / (1 + x**2),
    "sinh": lambda f, x: call("cosh", x),
    "cosh": lambda f, x: call("sinh", x),
    "tanh": lambda f, x: 1 - f**2,
    "asinh": lambda f, x: (1 + x**2) ** -0.5,
    "sech": lambda f, x: -f * call("tanh", x),
    "exp": lambda f, x: f,
    "log": lambda f, x: 1 / x,
    "erf": lambda f, x: 2 / math.sqrt(math.pi) * call("exp", -(x**2)),
    "erfc": lambda f, x: -2 / math.sqrt(math.pi) * call("exp", -(x**2)),
    "exp1": lambda f, x: -call("exp", -x) / x,
    "gamma": lambda f, x: f * call("polygamma", x, order=0),
    "polygamma": lambda f, x: call("polygamma", x, order=f.data + 1),
    "besselj": _bessel(1, -1),
    "bessely": _bessel(1, -1),
    "besseli": _bessel(1, 1),
    "besselk": _bessel(-1, -1),
}


def _chain(node: Node, slopes: Sequence[Node]) -> Node:
    """The derivative of a node, from those of its arguments."""
    args = node.args
    match node.op:
        case "add":
            return slopes[0] + slopes[1]
        case "subtract":
            return slopes[0] - slopes[1]
        case "multiply":
            return slopes[0] * args[1] + args[0] * slopes[1]
        case "select":  # on each side of a jump; what happens at the jump is an interface condition
            return select(args[0], slopes[1], slopes[2])
        case "atan2":
            return (args[1] * slopes[0] - args[0] * slopes[1]) / (args[0] ** 2 + args[1] ** 2)
        case "sum":
            return summed(slopes[0], node.data)
        case "read" | "given":
            what, orders = node.data
            raised = ([order + (i == k) for i, order in enumerate(orders)] for k in range(len(orders)))
            return total(
                slope * build(node.op, args, (what, up)) for slope, up in zip(slopes, raised) if slope is not ZERO
            )
    return SLOPES[node.op](node, args[0]) * slopes[0] if node.op in SLOPES else ZERO


class Derivatives:
    """Takes derivatives by variables, and remembers them: higher ones share most of their work."""

    def __init__(self) -> None:
        self._known: dict[str, dict[Node, Node]] = {}

    def first(self, root: Node, name: str) -> Node:
        known = self._known.setdefault(name, {variable(name): ONE})
        for node in walk([root], lambda node: node not in known and name in node.variables):
            if node not in known:
                known[node] = _chain(node, [known[arg] for arg in node.args]) if name in node.variables else ZERO
        return known[root]

    def mixed(self, root: Node, names: Sequence[str], orders: Sequence[int]) -> Node:
        for name, order in zip(names, orders):
            for _ in range(order):
                root = self.first(root, name)
        return root


def derivative(root: Node, name: str, order: int = 1) -> Node:
    return Derivatives().mixed(root, [name], [order])


def partials(root: Node) -> dict[Node, Node]:
    """The derivative of `root` by each read in it, if it is not zero.

    By a read at the nodes of a quadrature it is left unsummed, one value a node. The sweep is forward, so that a NaN
    in the branch that a `select` drops is dropped with it.
    """
    known: dict[Node, dict[Node, Node]] = {}
    for node in walk([root], lambda node: node.trained and node.op != "read"):
        if node.op == "read" or not node.trained:
            known[node] = {node: ONE} if node.trained else {}
            continue
        parts = [known[arg] for arg in node.args]
        # A long sum is a chain, and adding a term leaves the slopes by all other reads as they are.
        is_link = node.op in ("add", "subtract")
        slopes = dict(parts[0]) if is_link else {}
        for leaf in {leaf: None for part in parts[is_link:] for leaf in part}:
            if node.op == "sum" and node.data.binds(leaf.variables):
                slopes[leaf] = parts[0][leaf]
            elif (slope := _chain(node, [part.get(leaf, ZERO) for part in parts])) is not ZERO:
                slopes[leaf] = slope
            else:
                slopes.pop(leaf, None)
        known[node] = slopes
    return known[root]


def rewrite(
    roots: Iterable[Node], change: Callable[[Node], Node], enter: Callable[[Node], object] = lambda node: True
) -> list[Node]:
    """Rebuild from the leaves up, passing each node through `change`. What fails `enter` stays as it is."""
    roots = list(roots)
    done: dict[Node, Node] = {}
    for node in walk(roots, enter):
        if enter(node):
            args = tuple(done[arg] for arg in node.args)
            rebuilt = node if args == node.args else build(node.op, args, node.data)
            done[node] = change(rebuilt) if rebuilt.op == node.op else rebuilt  # else it folded to what is changed
        else:
            done[node] = node
    return [done[root] for root in roots]


def substitute(root: Node, values: Mapping[str, Node | float]) -> Node:
    return substitute_all([root], values)[0]


def substitute_all(roots: Iterable[Node], values: Mapping[str, Node | float]) -> list[Node]:
    """Replace variables, all at once."""
    changed = {name: wrap(value) for name, value in values.items() if value is not variable(name)}
    return rewrite(
        roots,
        lambda node: changed[node.data] if node.op == "variable" else node,
        lambda node: not node.variables.isdisjoint(changed),
    )


def replace_reads(roots: Iterable[Node], replacement: Callable[[Node], Node]) -> list[Node]:
    return rewrite(roots, lambda node: replacement(node) if node.op == "read" else node, lambda node: node.trained)


Function = tuple[tuple[str, ...], Node]  # arguments and body


def inline(
    roots: Iterable[Node], functions: Mapping[str, Function], derivatives: Derivatives | None = None
) -> list[Node]:
    """Put functions in place of the reads that name them."""
    derivatives = derivatives or Derivatives()

    def body(node: Node) -> Node:
        name, orders = node.data
        if name not in functions:
            return node
        arguments, value = functions[name]
        return substitute(derivatives.mixed(value, arguments, orders), dict(zip(arguments, node.args)))

    return replace_reads(roots, body)


def is_affine(root: Node) -> bool:
    """Whether `root` is a known function plus known multiples of reads."""
    tests = (node for node in walk([root], lambda node: node.trained) if node.op in ("positive", "bucket"))
    return not any(node.trained for node in (*tests, *partials(root).values()))


def known_part(root: Node) -> Node:
    """What is left when every read is zero."""
    return replace_reads([root], lambda node: ZERO)[0]


def collect(roots: Sequence[Node]) -> list[Node]:
    """Write each largest affine part as `known + sum(coefficient * read)`.

    Leibniz's rule scatters the reads of a trial function over many products. Collected, all those products are in
    the coefficients, which are evaluated once for a set of points.
    """
    affine: set[Node] = set()
    order = list(walk(roots, lambda node: node.trained and node.op != "read"))
    for node in order:
        trained = [arg for arg in node.args if arg.trained]
        linear = node.op in ("add", "subtract", "select") or (node.op == "multiply" and len(trained) == 1)
        if node.op == "read" or (trained and linear and affine.issuperset(trained)):
            affine.add(node)
    done: dict[Node, Node] = {}

    def collected(node: Node) -> Node:
        if node not in done:
            terms = [slope * leaf for leaf, slope in partials(node).items()]
            done[node] = total([known_part(node), *terms]) if node.trained else node
        return done[node]

    for node in order:
        if node.trained and node not in affine:
            done[node] = build(node.op, [collected(arg) for arg in node.args], node.data)
    return [collected(root) for root in roots]
