"""The names that statements declare, gathered before any expression is read."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from pinnc import limits
from pinnc.errors import ProblemError, Source, Unsupported
from pinnc.frontend.inference import infer_fields
from pinnc.frontend.scope import Scope
from pinnc.frontend.spelling import suggestion
from pinnc.frontend.tree import SyntaxNode, located
from pinnc.system import Field


def entries(statements: Sequence[SyntaxNode], *kinds: str) -> Iterator[tuple[str, SyntaxNode]]:
    """What the statements of these kinds list between their commas, each with the kind of its statement."""
    for statement in statements:
        if statement.kind in kinds:
            yield from ((statement.kind, child) for child in statement.children if child.kind != "where")


def range_names(node: SyntaxNode) -> tuple[str, ...]:
    return node.names() or (node.name,)


def declare_coordinates(scope: Scope, statements: Sequence[SyntaxNode], start: Source) -> None:
    times = [node for _, node in entries(statements, "time")]
    if sum(len(range_names(node)) for node in times) > 1:
        raise ProblemError("only one coordinate can be time", "Declare the others with `domain`.", times[-1].source)
    for kind, node in [*entries(statements, "domain", "time"), *entries(statements, "vary")]:
        names = range_names(node)
        with located(node.source):
            for name in names:
                scope.declare(name, "coordinate", node.source)
                is_time = kind == "time" or (name == "t" and not times)
                scope.roles[name] = "parameter" if kind == "vary" else "time" if is_time else "space"
            limits.require(len(scope.roles), limits.COORDINATES, "the count of coordinates")
            if node.names():
                if others := [name for name in names if scope.roles[name] != "space"]:
                    cause = f"moving domains are not supported yet, so {others[0]} cannot range over a shape"
                    raise Unsupported(cause, f"Give it an interval of its own: {others[0]} in [0, 1].")
                scope.regions.append(names)
    if not scope.coordinates("space", "time"):
        raise ProblemError("the problem has no domain", "Add a line such as `domain x in [0, 1], t in [0, 1]`.", start)


def declare_names(scope: Scope, statements: Sequence[SyntaxNode]) -> None:
    for kind, node in entries(statements, "let", "shape"):
        scope.declare(node.name, "let" if kind == "let" else "shape", node.source)
        scope.pending[node.name] = node
    for _, node in entries(statements, "unknown"):
        scope.declare(node.name, "unknown", node.source)
        if node.children[0].names():
            scope.arguments[node.name] = _arguments(scope, node.children[0])
    for head in (statement.children[0] for statement in statements if statement.kind == "table"):
        scope.declare(head.name, "table", head.source)
        if not head.names() or len({head.name, *head.names()}) <= len(head.names()):
            remedy = f'Write table {head.name}(t) = "file.csv".'
            raise ProblemError("a table needs arguments, each with a name of its own", remedy, head.source)
        scope.arguments[head.name] = head.names()


def override(scope: Scope, values: Mapping[str, SyntaxNode]) -> list[str]:
    """Replace lets. Returns the names that were no lets, which some statement must then use."""
    added = [name for name in values if name not in scope.kinds]
    for name, binding in values.items():
        head, value = binding.children
        if name in added:
            scope.declare(name, "let", head.source)
        elif scope.kinds[name] == "let":
            head = head if head.names() else scope.pending[name].children[0]
        else:
            cause = f"{name} cannot be set, because it is {scope.describe(name)}"
            raise ProblemError(cause, "Only a let, or a name that is not declared, can be set.", scope.sources[name])
        scope.pending[name] = SyntaxNode("binding", (head, value), source=head.source)
    return added


def require_used(scope: Scope, added: Sequence[str]) -> None:
    for name in added:
        if name not in scope.used:
            lets = [other for other in scope.named("let") if other not in added]
            remedy = suggestion(name, lets, f"The lets are {', '.join(lets)}." if lets else "Remove it.")
            raise ProblemError(f"a value is given for {name}, but the problem has no such name", remedy)


def declare_fields(scope: Scope, statements: Sequence[SyntaxNode], start: Source) -> tuple[Field, ...]:
    heads = list(entries(statements, "field", "complex"))
    heads = heads or [("field", head) for head in infer_fields(scope, statements)]
    if not heads:
        remedy = "Write a differential equation, such as u_t = u_xx, or declare `field u`."
        raise ProblemError("the problem has no field to solve for", remedy, start)
    fields = []
    for kind, head in heads:
        scope.declare(head.name, "field", head.source)
        own = _arguments(scope, head) or scope.coordinates("space", "time")
        arguments = (*(name for name in own if scope.roles[name] != "parameter"), *scope.coordinates("parameter"))
        scope.arguments[head.name] = arguments
        fields.append(Field(head.name, arguments, kind == "complex", head.source))
    return tuple(fields)


def _arguments(scope: Scope, head: SyntaxNode) -> tuple[str, ...]:
    names = head.names()
    for index, name in enumerate(names):
        if name not in scope.roles or name in names[:index]:
            fault = "repeated" if name in scope.roles else "not one"
            cause = f"{head.name} can depend on each coordinate once, and {name} is {fault}"
            raise ProblemError(cause, f"The coordinates are {', '.join(scope.roles)}.", head.source)
    return names
