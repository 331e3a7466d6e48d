"""The fields of a problem that has no `field` line."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pinnc.frontend.builtins import BUILTINS, DIFFERENTIAL
from pinnc.frontend.scope import Scope
from pinnc.frontend.spelling import RESERVED, derivative_readings
from pinnc.frontend.tree import Node


def infer_fields(scope: Scope, statements: Sequence[Node]) -> dict[str, Node]:
    """Undeclared names that are differentiated, each with a mention.

    They come by equation, and alphabetically within one, because SymPy does not keep the order of terms.
    """
    found: dict[str, Node] = {}
    for statement in [*(node for node in statements if node.kind == "equation"), *scope.pending.values()]:
        mentions = _mentions(scope, statement, frozenset(RESERVED | {"normal"}), False)
        for name, node in sorted(mentions, key=lambda mention: mention[0]):
            found.setdefault(name, node)
    # In lap(u_yy), with no coordinate y, u_yy is a mistake and not a second field.
    fields = {name for name in found if name.rpartition("_")[0] not in found or found[name].value != name}
    primed = {name for statement in statements for name in _primed(statement)}
    return {name: node for name, node in found.items() if name in fields or name in primed}


def _primed(node: Node) -> Iterator[str]:
    if node.kind == "primed" and node.children[0].kind == "name":
        yield node.name
    for child in node.children:
        yield from _primed(child)


def _mentions(scope: Scope, node: Node, hidden: frozenset[str], differentiated: bool) -> Iterator[tuple[str, Node]]:
    children = node.children
    if node.kind == "name":
        bases = [node.value, *(base for base, _ in derivative_readings(node.value, scope.roles))]
        declared = any(base in scope.kinds or base in hidden or base.startswith("_") for base in bases)
        if not declared and (differentiated or len(bases) > 1):
            yield bases[-1], node
    elif node.kind == "binding":
        hidden, children = hidden | set(children[0].names()), children[1:]
    elif node.kind == "place":
        children = ()
    elif node.kind == "primed":
        differentiated = True
    elif node.kind == "call" and children[0].kind == "name" and node.name not in scope.kinds:
        name = node.name.removeprefix("_")
        if name in BUILTINS:
            children = () if name == "inside" else children[1:2] if name == "diff" else children[1:]
            differentiated |= name in DIFFERENTIAL
            if name in ("integral", "subs") and len(children) > 2:
                hidden |= children[1].all_names()
    for child in children:
        yield from _mentions(scope, child, hidden, differentiated)
