"""The dimension of an expression, read from its syntax tree once that is known to have a value."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction

from pinnc import deadline
from pinnc.errors import PinncError, Source
from pinnc.frontend import tensors, values
from pinnc.frontend.builtins import BUILTINS
from pinnc.frontend.dimensions import PLAIN, Dimension, Equations, of_name, of_unit, over, raised, times
from pinnc.frontend.expressions import Evaluator
from pinnc.frontend.metric import angles_of
from pinnc.frontend.spelling import derivative_readings, spell
from pinnc.frontend.tree import SyntaxNode
from pinnc.symbolic import algebra

_SAME = ("abs", "re", "im", "conj", "min", "max", "mod", "mean", "norm", "tr", "sym", "transpose")
_ORDERS = {"grad": 1, "div": 1, "curl": 1, "dn": 1, "lap": 2}
_POWERS = {
    "sqrt": Fraction(1, 2),
    "inv": Fraction(-1),
    "delta": Fraction(-1),
    "sign": Fraction(0),
    "heaviside": Fraction(0),
}

Mismatch = tuple[str, Dimension, Dimension, Source | None]  # a sentence with a gap for each dimension


class Inference:
    """All the components of a tensor have one dimension. Mismatches are kept, to be told when every line is in."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator, self.scope = evaluator, evaluator.scope
        self.equations = Equations()
        self.mismatches: list[Mismatch] = []
        self._locals: dict[str, Dimension] = {}
        self._lets: dict[tuple[str, str], Dimension] = {}

    def same(self, sentence: str, node: SyntaxNode, first: Dimension, second: Dimension) -> Dimension:
        if not self.equations.equate(first, second):
            self.mismatches.append((sentence, first, second, node.source))
        return second if first is None else first

    def alike(self, what: str, nodes: Sequence[SyntaxNode]) -> Dimension:
        common: Dimension = None
        for node in nodes:
            common = self.same(
                f"{what} differ in dimension: one has {{}}, and another {{}}", node, common, self.of(node)
            )
        return common

    def require(self, what: str, dimension: Dimension, node: SyntaxNode) -> None:
        self.same(f"{what} needs {{}}, but this has {{}}", node, dimension, self.of(node))

    def of(self, node: SyntaxNode) -> Dimension:
        deadline.check()
        children = node.children
        match node.kind:
            case "number":
                return None if node.value == 0 or algebra.is_infinite(node.value) else PLAIN
            case "quantity":
                self.require("what stands before a unit", PLAIN, children[0])
                return of_unit(children[1].value)
            case "signed":
                return self.of(children[1])
            case "vector":
                return self.alike("these components", children)
            case "sum":
                return self.alike("these terms", children[::2])
            case "product":
                signs = [1, *(1 if operator.value == "*" else -1 for operator in children[1::2])]
                return times(*(raised(self.of(factor), sign) for factor, sign in zip(children[::2], signs)))
            case "power":
                return self._power(*children)
            case "comparison":
                self.alike("the sides of this test", children[::2])
            case "and" | "or" | "not":
                for test in children:
                    self.of(test)
            case "conditional":
                for test in children[1::2]:
                    self.of(test)
                return self.alike("these branches", children[::2])
            case "call":
                return self._call(node)
            case "name" | "primed" | "index" | "suffixed":
                return self._function(node, None)[0]
        return PLAIN

    def _constant(self, node: SyntaxNode) -> Fraction | None:
        if node.all_names() & self._locals.keys():
            return None
        try:
            return Fraction(self.evaluator.real(self.evaluator.value(node), "")).limit_denominator(10**6)
        except PinncError:
            return None

    def _power(self, base: SyntaxNode, exponent: SyntaxNode) -> Dimension:
        self.require("an exponent", PLAIN, exponent)
        if (power := self._constant(exponent)) is not None:
            return raised(self.of(base), power)
        self.require("the base of a power that is not constant", PLAIN, base)
        return PLAIN

    @contextmanager
    def _binding(self, names: dict[str, Dimension]) -> Iterator[None]:
        outer, self._locals = self._locals, names
        yield
        self._locals = outer

    def _let(self, name: str, arguments: Sequence[Dimension]) -> Dimension:
        if (key := (name, repr(arguments))) not in self._lets:
            head, body = self.scope.pending[name].children
            self._lets[key] = None  # a branch that is never read may name its own let
            with self._binding(dict(zip(head.names(), arguments))):
                self._lets[key] = self.of(body)
        return self._lets[key]

    def slot(self, function: str, argument: str) -> Dimension:
        is_own = argument not in self.scope.roles and function not in self.scope.laws
        return of_name(f"{argument} of {function}") if is_own else self.named(argument)[0]

    def named(self, name: str, arguments: Sequence[Dimension] | None = None) -> tuple[Dimension, list[Dimension]]:
        """The dimension of a name, and those of the arguments of a call of it."""
        scope = self.scope
        slots = [of_name(each) for each in scope.coordinates("space", "time")]
        if name in self._locals:
            return self._locals[name], slots
        kind, stem = scope.kinds.get(name), name.partition("[")[0]
        if kind == "let":
            if not (parameters := scope.pending[name].children[0].names()):
                return self._let(name, ()), slots
            own = [self.slot(name, each) for each in parameters]
            own = [
                slot if each in scope.roles else given for each, slot, given in zip(parameters, own, arguments or own)
            ]
            return self._let(name, own), own
        if name in scope.members:
            members = [self.named(member, arguments) for member in scope.members[name]]
            for member, _ in members:
                self.same(
                    "these members have {} and {}",
                    SyntaxNode("name", source=scope.sources[name]),
                    members[0][0],
                    member,
                )
            return members[0]
        if kind:
            own = [self.slot(name, each) for each in scope.written(name)] if name in scope.arguments else slots
            return of_name(stem if scope.kinds.get(stem) == "vector" else name), own
        for base, variables in derivative_readings(name, scope.roles):
            if base in self._locals or base in scope.kinds:
                dimension, slots = self.named(base, arguments)
                return over(dimension, times(*map(of_name, variables))), slots
        return PLAIN if name.removeprefix("_") in ("pi", "normal", "identity") else None, slots

    def _function(self, node: SyntaxNode, arguments: Sequence[Dimension] | None) -> tuple[Dimension, list[Dimension]]:
        if node.kind == "name":
            return self.named(node.value, arguments)
        if node.kind not in ("primed", "index", "suffixed"):
            return self.of(node), [of_name(each) for each in self.scope.coordinates("space", "time")]
        dimension, slots = self._function(node.children[0], arguments)
        mark = node.children[1].value
        if node.kind == "suffixed":
            return over(dimension, times(*map(of_name, spell(mark[1:], self.scope.roles) or ()))), slots
        return over(dimension, raised(slots[0], len(mark))) if node.kind == "primed" else dimension, slots

    def _call(self, node: SyntaxNode) -> Dimension:
        callee, *arguments, place = node.children
        name = callee.value if callee.kind == "name" else ""
        if name.removeprefix("_") in BUILTINS and not (name in self._locals or self.evaluator.knows(name)):
            self.place(place)
            return self._builtin(name.removeprefix("_"), arguments, place)
        given = [self.of(argument) for argument in arguments]
        dimension, slots = self._function(callee, given)
        for argument, slot, own in zip(arguments, slots, given):
            self.same("this argument needs {}, but has {}", argument, slot, own)
        return dimension

    def length(self, node: SyntaxNode, names: Sequence[str] | None = None) -> Dimension:
        """That of the coordinates of space, angles aside, where they must have one."""
        common: Dimension = None
        for name in names or self.scope.coordinates("space"):
            if name not in angles_of(self.scope.frame):
                sentence = "this needs coordinates of one dimension, but they have {} and {}"
                common = self.same(sentence, node, common, of_name(name))
        return common

    def _builtin(self, name: str, arguments: Sequence[SyntaxNode], place: SyntaxNode) -> Dimension:
        first = arguments[0]
        if name in _SAME:
            return self.alike(f"the arguments of {name}", arguments)
        if name in _ORDERS:
            return over(self.of(first), raised(self.length(first), _ORDERS[name]))
        if name in _POWERS:
            return raised(self.of(first) or PLAIN, _POWERS[name])
        if name in tensors.BINARY:
            return times(*map(self.of, arguments))
        match name:
            case "det":
                is_bound = bool(first.all_names() & self._locals.keys())
                rows = len(self.scope.metric.directions) if is_bound else values.shape(self.evaluator.value(first))[0]
                return raised(self.of(first), len(first.children) if first.kind == "vector" else rows)
            case "end":
                return self.of(first)
            case "diff":
                return self._derivative(first, arguments[1:])
            case "integral" if len(arguments) == 1:
                return times(self.of(first), self._measure(first, place))
            case "integral" | "subs":
                return self._bound(name, *arguments)
            case "atan2":
                self.alike("the arguments of atan2", arguments)
            case "inside":
                wanted = self.of(arguments[1]) if arguments[1:] else self.length(first)
                self.same("this shape needs {}, but has {}", first, wanted, self.shape(first))
            case _:
                for argument in arguments:
                    self.require(f"the argument of {name}", PLAIN, argument)
        return PLAIN

    def _derivative(self, body: SyntaxNode, by: Sequence[SyntaxNode]) -> Dimension:
        dimension, last = self.of(body), PLAIN
        for node in by:
            if (count := self._constant(node)) is None:
                last = self.of(node)
            dimension = over(dimension, raised(last, 1 if count is None else count - 1))
        return dimension

    def _bound(self, name: str, body: SyntaxNode, variables: SyntaxNode, *places: SyntaxNode) -> Dimension:
        groups = [(variables, places)]
        if variables.kind == "vector":
            point = places[0].children if places[0].kind == "vector" else places * len(variables.children)
            groups = [(variable, (value,)) for variable, value in zip(variables.children, point)]
        bound = {}
        for variable, nodes in groups:
            own = [variable] if variable.value in self.scope.roles else []
            bound[variable.value] = self.alike(f"{variable.value} and its values", [*own, *nodes])
        with self._binding(self._locals | bound):
            return times(self.of(body), *(bound.values() if name == "integral" else ()))

    def _measure(self, node: SyntaxNode, place: SyntaxNode) -> Dimension:
        parts = [part for clause in place.all("on") for part in clause.children]
        if self.scope.frame and self.scope.frame.names:
            return raised(self.length(node), len(self.scope.metric.directions) - bool(parts))
        volume = times(*map(of_name, self.scope.coordinates("space")))
        across = [part.name for part in parts] if all(part.kind == "pair" for part in parts) else None
        return over(volume, self.length(node, across)) if parts else volume

    def place(self, node: SyntaxNode) -> None:
        for clause in node.children:
            for part in clause.children:
                if clause.kind == "where":
                    self.of(part)
                elif part.kind == "pair":
                    self.require(part.name, of_name(part.name), part.children[1])
                elif (dimension := self.shape(part)) is not None:
                    self.same("this shape needs {}, but has {}", part, self.length(part), dimension)

    def shape(self, node: SyntaxNode) -> Dimension:
        """The numbers of a file, and of a shape made in Python, are taken as they are."""
        children = node.children
        if node.kind == "name" and self.scope.kinds.get(node.value) == "shape":
            if (key := (node.value, "")) not in self._lets:
                self._lets[key] = self.shape(self.scope.pending[node.value].children[1])
            return self._lets[key]
        if node.kind == "quantity":
            self.same("what stands before a unit needs {}, but this has {}", node, PLAIN, self.shape(children[0]))
            return of_unit(children[1].value)
        if node.kind == "vector":
            return self.of(node)
        if node.kind == "member":
            return self.shape(children[0])
        if node.kind not in ("sum", "call") or children[0].value == "csg":
            return None
        parts = children[::2] if node.kind == "sum" else children[1:-1]
        count = len(parts) if node.kind == "sum" or node.name in ("union", "interface", "_interface") else 0
        count = 1 if node.kind == "call" and node.name in ("extrude", "translate", "rotate") else count
        if node.kind == "call" and node.name == "rotate":
            self.require("an angle", PLAIN, parts[1])
            parts = parts[:1]
        common: Dimension = None
        for index, part in enumerate(parts):
            own = self.shape(part) if index < count else self.of(part)
            common = self.same(
                "the lengths of this shape differ in dimension: one has {}, and another {}", part, common, own
            )
        return common
