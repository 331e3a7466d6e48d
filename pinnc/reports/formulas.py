"""Trial functions as formulas that a person can read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import count
from typing import NamedTuple

from pinnc.ansatz import Ansatz
from pinnc.graph.nodes import (
    MINUS_ONE,
    Bucket,
    Call,
    Constant,
    Lookup,
    Node,
    Power,
    Read,
    Truth,
    Variable,
    split_column,
    walk,
)

_CHOICE, _AND, _NOT, _TEST, _SUM, _PRODUCT, _POWER, _ATOM = range(8)
_SHORT = 28  # characters of a part that is repeated and not named
_LONG = 90  # characters of a part that is named even if it is used once


class _Text(NamedTuple):
    text: str
    binding: int = _ATOM

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def _number(value: float) -> _Text:
    return _Text(f"{value:.6g}", _PRODUCT if value < 0 else _ATOM)


def _sum(a: _Text, sign: str, b: _Text) -> _Text:
    right = b.within(_SUM if sign == "+" else _PRODUCT)
    if right.startswith("-"):
        sign, right = "+" if sign == "-" else "-", right[1:]
    return _Text(f"{a.within(_SUM)} {sign} {right}", _SUM)


def _product(a: _Text, b: _Text) -> _Text:
    left, right = a.within(_PRODUCT), b.within(_PRODUCT)
    if right.startswith("-"):
        left, right = left[1:] if left.startswith("-") else f"-{left}", right[1:]
    text = left + right[1:] if right.startswith("1/") else f"{left}*{right}"
    return _Text(text, _PRODUCT)


class _Printer:
    def __init__(self, ansatz: Ansatz, taken: Collection[str]) -> None:
        self.roots = [body for _, body in ansatz.functions.values()]
        self.roots += [feature for network in ansatz.networks for feature in network.features]
        self.arguments = {output: network.arguments for network in ansatz.networks for output in network.outputs}
        self.texts: dict[Node, _Text] = {}
        self.parts: list[str] = []
        uses = Counter(arg for node in walk(self.roots) for arg in node.args)
        names = (name for i in count(1) if (name := f"A{i}") not in taken)
        for node in walk(self.roots):
            text = self._text(node, [self.texts[arg] for arg in node.args])
            if uses[node] and len(text.text) > (_SHORT if uses[node] > 1 else _LONG):
                name = next(names)
                self.parts.append(f"{name} = {text.text}")
                text = _Text(name)
            self.texts[node] = text

    def _text(self, node: Node, args: list[_Text]) -> _Text:
        inner = ", ".join(arg.text for arg in args)
        match node:
            case Constant(value=value):
                return _number(value)
            case Truth(value=holds):
                return _Text(str(holds).lower())
            case Variable(name=name):  # that of a quadrature is primed
                rule, own = split_column(name)
                return _Text(own + "'" * bool(rule))
            case Read(name=name, orders=orders):
                suffix = "".join(each * order for each, order in zip(self.arguments.get(name, ()), orders))
                return _Text(name.rstrip(":") + f"_{suffix}" * bool(suffix) + f"({inner})" * bool(args))
            case Node(op="add"):
                flipped = args[0].text.startswith("-") and not args[1].text.startswith("-")
                return _sum(args[flipped], "+", args[not flipped])
            case Node(op="subtract"):
                return _sum(args[0], "-", args[1])
            case Node(op="multiply") if node.args[0] is MINUS_ONE:
                operand = args[1].within(_PRODUCT)
                return _Text(operand[1:] if operand.startswith("-") else f"-{operand}", _PRODUCT)
            case Node(op="multiply"):
                return _product(*args)
            case Power(exponent=exponent):
                size = abs(exponent)
                whole = _Text(f"sqrt({inner})") if size == 0.5 else _Text(f"{args[0].within(_ATOM)}^{size:.6g}", _POWER)
                return (
                    whole if exponent > 0 else _Text(f"1/{(args[0] if size == 1 else whole).within(_POWER)}", _PRODUCT)
                )
            case Node(op="positive"):
                return _Text(f"{args[0].within(_SUM)} > 0", _TEST)
            case Node(op="not"):
                return _Text(f"not {args[0].within(_NOT)}", _NOT)
            case Node(op="and"):
                return _Text(" and ".join(arg.within(_AND) for arg in args), _AND)
            case Node(op="select"):
                return _Text(f"{args[1].within(_AND)} if {args[0].within(_AND)} else {args[2].text}", _CHOICE)
            case Bucket(knots=knots):
                return _Text(f"interval({knots.name}, {inner})")
            case Lookup(entries=entries):
                return _Text(f"entry({entries.name}, {inner})")
            case Call(order=order) if order is not None:
                return _Text(f"{node.op}({order:g}, {inner})")
        return _Text(f"{node.op}({inner})")


def trial_lines(ansatz: Ansatz, most: int = 40) -> Iterator[str]:
    """Each function, then up to `most` of the parts that it names, then what is trained."""
    coordinates = {name for arguments, _ in ansatz.functions.values() for name in arguments}
    printer = _Printer(ansatz, {*ansatz.functions, *coordinates})
    for name, (arguments, body) in ansatz.functions.items():
        yield name + f"({', '.join(arguments)})" * bool(arguments) + f" = {printer.texts[body].text}"
    yield from (f"  {part}" for part in printer.parts[::-1][:most])
    if len(printer.parts) > most:
        yield f"  and {len(printer.parts) - most} more parts"
    for network in ansatz.networks:
        outputs = ", ".join(output.rstrip(":") for output in network.outputs)
        inputs = ", ".join("the angle " * each.is_angle + printer.texts[each.feature].text for each in network.inputs)
        yield f"{outputs}: a network of {inputs}"
    if ansatz.scalars:
        yield f"{', '.join(name.rstrip(':') for name in ansatz.scalars)}: trained, starting from 0"
