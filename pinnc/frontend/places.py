"""Syntax trees of shapes and places to values."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any

import sympy as sp

from pinnc.errors import ProblemError, Unsupported
from pinnc.frontend.scope import Scope
from pinnc.frontend.spelling import suggestion
from pinnc.frontend.tree import SyntaxNode, located
from pinnc.frontend.values import components
from pinnc.geometry import shapes
from pinnc.geometry.domain import Boundary, BoundaryPart, Place, Plane, Region
from pinnc.geometry.shapes import Combination, Shape
from pinnc.symbolic.nodes import Normal, Total
from pinnc.symbolic.outline import outline

if TYPE_CHECKING:
    from pinnc.frontend.expressions import Evaluator

# Each argument is a vector (v) or a number (n); a single letter stands for any count of them.
PRIMITIVES = {
    "rectangle": ("vv", "rectangle([x0, x1], [y0, y1])"),
    "box": ("v", "box([x0, x1], [y0, y1], ...)"),
    "disk": ("vn", "disk([x, y], radius)"),
    "ball": ("vn", "ball([x, y, ...], radius)"),
    "ellipse": ("vv", "ellipse([x, y], [a, b])"),
    "polygon": ("v", "polygon([x1, y1], [x2, y2], ...)"),
    "cylinder": ("vvn", "cylinder([x0, y0, z0], [x1, y1, z1], radius)"),
}


def geometric(evaluator: Evaluator, value: sp.Basic, what: str, *, finite: bool = True) -> float:
    """A number that fixes the domain, or a place in it."""
    evaluator.refuse_unknowns(value, "shapes and places")
    if names := evaluator.scope.mentioned(value, "coordinate", "field"):
        cause = f"moving domains are not supported yet, and {what} depends on {names[0]}"
        raise Unsupported(cause, "Change variables so that the domain is fixed, or cut a box down with `where`.")
    return evaluator.real(value, what, finite=finite)


def named_shape(evaluator: Evaluator, name: str) -> Shape:
    scope = evaluator.scope
    if name not in scope.shapes:
        head, body = scope.pending[name].children
        if head.names():
            raise ProblemError("a shape takes no parameters", f"Write shape {name} = ...", head.source)
        with evaluator.defining(name, {}):
            scope.shapes[name] = shape(evaluator, body)
    return scope.shapes[name]


def shape(evaluator: Evaluator, node: SyntaxNode) -> Shape:
    scope = evaluator.scope
    with evaluator.inside(node):
        if node.kind == "solid":
            return node.value
        if node.kind == "name" and scope.kinds.get(node.value) == "shape":
            scope.used.add(node.value)
            return named_shape(evaluator, node.value)
        if node.kind == "sum":
            result = shape(evaluator, node.children[0])
            for sign, operand in zip(node.children[1::2], node.children[2::2]):
                other = shape(evaluator, operand)
                with located(operand.source):
                    result = Combination(sign.value, result, other)
            return result
        name = node.children[0].value if node.kind == "call" else node.value
        if node.kind == "call" and name in PRIMITIVES and not node.children[-1].children:
            return _primitive(evaluator, name, node.children[1:-1])
        remedy = f"Name one with `shape`, or write {', '.join(PRIMITIVES)}."
        if isinstance(name, str):
            remedy = suggestion(name, [*scope.named("shape"), *PRIMITIVES, "boundary"], remedy)
            raise ProblemError(f"{name} is not a shape", remedy)
        raise ProblemError("expected a shape", remedy)


def _primitive(evaluator: Evaluator, name: str, nodes: tuple[SyntaxNode, ...]) -> Shape:
    pattern, usage = PRIMITIVES[name]
    arguments: list[Any] = []
    for node in nodes:
        with located(node.source):
            value = evaluator.value(node)
            numbers = tuple(geometric(evaluator, part, "this shape") for part in components(value))
            arguments.append(numbers if isinstance(value, tuple) else numbers[0])
    found = "".join("v" if isinstance(argument, tuple) else "n" for argument in arguments)
    if found != (pattern * len(found) if len(pattern) == 1 else pattern):
        raise ProblemError(f"these are not the arguments of {name}", f"Write {usage}.")
    return getattr(shapes, name)(*arguments)


def coordinates_of(scope: Scope, solid: Shape) -> tuple[str, ...]:
    """The coordinates in which a shape is drawn: all of space, or those that range over a shape like it."""
    space = scope.coordinates("space")
    if len(space) == solid.dimension:
        return next((names for names in scope.regions if len(names) == len(space)), space)
    candidates = [names for names in scope.regions if len(names) == solid.dimension]
    if len(candidates) != 1:
        cause = f"this shape has {solid.dimension} dimensions, but space has {len(space)}"
        raise ProblemError(cause, "Use a shape of the same dimension, or name coordinates: inside(shape, [x, y]).")
    return candidates[0]


def _part(evaluator: Evaluator, node: SyntaxNode) -> BoundaryPart:
    scope = evaluator.scope
    with located(node.source):
        if node.kind == "name" and node.value == "boundary":
            if not scope.space:
                raise ProblemError("there is no boundary, because time is the only coordinate", "Write u(0) = ...")
            return Boundary()
        if node.kind != "pair":
            solid = shape(evaluator, node)
            return Region(coordinates_of(scope, solid), solid)
        name, value = node.children
        if name.kind != "name" or name.value not in scope.roles:
            remedy = f"Write `on coordinate = value`. The coordinates are {', '.join(scope.roles)}."
            raise ProblemError(f"{name.value if name.kind == 'name' else 'this'} is not a coordinate", remedy)
        return Plane(name.value, geometric(evaluator, evaluator.scalar(value), "this plane", finite=False))


def restriction(evaluator: Evaluator, where: SyntaxNode | None) -> sp.Basic | None:
    if where is None:
        return None
    with located(where.source):
        test = evaluator.test(where.children[0])
        evaluator.refuse_unknowns(test, "tests")
        if fields := evaluator.scope.mentioned(test, "field"):
            cause = f"moving domains are not supported yet, and this test depends on the field {fields[0]}"
            raise Unsupported(cause, "Use `a if test else b` inside the equation.")
        if test is sp.false:
            raise ProblemError("this test never holds", "Check its numbers, or remove the line.")
        return None if test is sp.true else test


def place(evaluator: Evaluator, node: SyntaxNode) -> Place:
    def parts(kind: str) -> tuple[BoundaryPart, ...]:
        return tuple(_part(evaluator, child) for clause in node.all(kind) for child in clause.children)

    return Place(parts("on"), parts("except"), where=restriction(evaluator, node.find("where")))


def needs_normal(expression: sp.Basic) -> bool:
    """Whether a normal is read outside every integral over the boundary."""

    @cache
    def visit(node: sp.Basic) -> bool:
        if Normal not in outline(node).kinds or isinstance(node, Total):
            return False
        return isinstance(node, Normal) or any(map(visit, node.args))

    return visit(expression)
