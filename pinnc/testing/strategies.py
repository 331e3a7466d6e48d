"""Strategies. Their numbers are short decimals, so that a failing example can be read and typed in again."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp
from hypothesis import strategies as st

from pinnc.compiler.driver import plan_system
from pinnc.errors import OptionError
from pinnc.problem import Problem, as_problem, parse
from pinnc.symbolic.nodes import symbol
from pinnc.verification.solutions import drawn

SHAPES = ("interval", "rectangle", "box", "disk", "ellipse", "annulus", "polygon", "holed", "implicit", "ball")
KINDS = ("dirichlet", "neumann", "robin")


def _tenths(low: float, high: float) -> st.SearchStrategy[sp.Rational]:
    return st.integers(round(10 * low), round(10 * high)).map(lambda n: sp.Rational(n, 10))


def _signed(low: float, high: float) -> st.SearchStrategy[sp.Rational]:
    return st.tuples(st.sampled_from([1, -1]), _tenths(low, high)).map(math.prod)


def _symbols(coordinates: Sequence[str]) -> list[sp.Symbol]:
    if not coordinates:
        raise OptionError("no coordinate is given", 'Name each, as in smooth_functions("x", "t").')
    return [symbol(name) for name in coordinates]


@st.composite
def smooth_functions(draw: st.DrawFn, *coordinates: str, positive: bool = False) -> sp.Expr:
    """SymPy expressions of order one on [-1, 1], analytic everywhere, no derivative of which vanishes identically."""

    def line() -> sp.Expr:
        # No two slopes are alike, or a derivative by the wrong coordinate could pass for the right one.
        slopes = (draw(_signed(0.5, 2)) + sp.Rational(i + 1, 100) for i in range(len(coordinates)))
        return sum(slope * x for slope, x in zip(slopes, _symbols(coordinates))) + draw(_tenths(0.1, 3))

    shapes = st.sampled_from([sp.cos, sp.tanh, sp.atan, lambda s: sp.exp(-(s**2) / 4), lambda s: 1 / (2 + s**2)])
    terms = [draw(_signed(0.1, 0.4)) * draw(shapes)(line()) for _ in range(draw(st.integers(0, 2)))]
    return sp.Add(sp.sin(line()), *terms, 3 if positive else 0)


@st.composite
def solutions(draw: st.DrawFn, problem: Problem | str) -> dict[str, sp.Expr]:
    """A function for each field and unknown of a problem, of its sizes, and periodic or decaying where it is."""
    system = as_problem(problem).system
    return drawn(system, plan_system(system).scales, np.random.default_rng(draw(st.integers(0, 2**32))))


@st.composite
def operators(
    draw: st.DrawFn, *coordinates: str, fields: Sequence[str] = ("u",), order: int = 2, linear: bool = False
) -> sp.Expr:
    """Differential expressions in plain SymPy, with variable coefficients, finite for any smooth fields."""
    variables = _symbols(coordinates)

    def by(least: int, most: int) -> list[sp.Symbol]:
        return draw(st.lists(st.sampled_from(variables), min_size=least, max_size=most))

    def derivative(least: int, most: int) -> sp.Expr:
        field = sp.Function(draw(st.sampled_from(fields)))(*variables)
        return sp.Derivative(field, *steps) if (steps := by(least, most)) else field

    def coefficient() -> sp.Expr:
        x = draw(st.sampled_from(variables))
        return draw(_signed(0.5, 2)) * draw(st.sampled_from([1, x, sp.cos(x), sp.exp(x / 2), 1 / (2 + x**2)]))

    def term(least: int) -> sp.Expr:
        outer = by(0, min(2, order))
        most = order - len(outer)
        body = coefficient() * derivative(max(0, least - len(outer)), most)
        if not linear:
            bends = [
                lambda s: s,
                sp.sin,
                sp.tanh,
                lambda s: s**2,
                lambda s: sp.sqrt(1 + s**2),
                lambda s: 1 / (1 + s**2),
            ]
            body *= draw(st.sampled_from(bends))(derivative(0, min(most, 2)))
        return sp.Derivative(body, *outer) if outer else body

    first = term(order)
    return first + sum(other for _ in range(draw(st.integers(0, 2))) if (other := term(0)) != -first)


@dataclass(frozen=True)
class Geometry:
    """A domain in the language. Each side is what follows `on`, and together they make up the boundary."""

    text: str
    space: tuple[str, ...]
    sides: tuple[str, ...]
    has_time: bool = False

    @property
    def coordinates(self) -> tuple[str, ...]:
        return self.space + ("t",) * self.has_time


@st.composite
def domains(draw: st.DrawFn, shapes: Sequence[str] = SHAPES, time: bool | None = None) -> Geometry:
    """Domains about one unit across, near the origin. Unless `time` says, some have the coordinate t."""
    if not shapes or not set(shapes) <= set(SHAPES):
        raise OptionError(f"shapes cannot be {shapes!r}", f"List some of {', '.join(SHAPES)}.")

    def number(low: float, high: float) -> float:
        return float(draw(_tenths(low, high)))

    shape = draw(st.sampled_from(shapes))
    space = ("x", "y", "z")[: {"interval": 1, "box": 3, "ball": 3}.get(shape, 2)]
    centre, radii = [number(-0.5, 0.5) for _ in space], [number(0.6, 1.2) for _ in space]
    spans = [(round(c - r, 1), round(c + r, 1)) for c, r in zip(centre, radii)]
    intervals = ", ".join(f"{x} in [{low}, {high}]" for x, (low, high) in zip(space, spans))
    faces = tuple(f"{x} = {end}" for x, span in zip(space, spans) for end in span)
    region = f"domain ({', '.join(space)}) in"
    sides: tuple[str, ...] = ("boundary",)
    if shape in ("interval", "rectangle", "box"):
        text, sides = f"domain {intervals}", faces
    elif shape in ("disk", "ball", "ellipse"):
        text = f"{region} {shape}({centre}, {radii if shape == 'ellipse' else radii[0]})"
    elif shape == "implicit":
        level = " + ".join(f"(({x} - ({c}))/{r})^4" for x, c, r in zip(space, centre, radii))
        text = f"domain {intervals} where {level} < 0.9"
    elif shape == "polygon":
        count = draw(st.integers(3, 6))
        corners = [number(0.8, 1.2) * np.exp(2j * np.pi * (k + number(-0.1, 0.1)) / count) for k in range(count)]
        text = f"{region} polygon({', '.join(f'[{z.real:.2f}, {z.imag:.2f}]' for z in corners)})"
    else:
        hole = f"shape hole = disk({[round(c + number(-0.1, 0.1), 1) for c in centre]}, {number(0.2, 0.3)})"
        outer = f"disk({centre}, {radii[0]})" if shape == "annulus" else f"rectangle({[*spans[0]]}, {[*spans[1]]})"
        text = f"{hole}\nshape outer = {outer}\n{region} outer - hole"
        sides = ("hole", "outer") if shape == "annulus" else ("hole", *faces)
    has_time = draw(st.booleans()) if time is None else time
    return Geometry(text + (f"\ndomain t in [0, {number(0.5, 1.5)}]" if has_time else ""), space, sides, has_time)


@st.composite
def conditions(draw: st.DrawFn, domain: Geometry, field: str = "u", kinds: Sequence[str] = KINDS) -> list[str]:
    """One line for each side, with zero data: `Problem.manufacture` gives them data that agree."""
    if not kinds or not set(kinds) <= set(KINDS):
        raise OptionError(f"kinds cannot be {kinds!r}", f"List some of {', '.join(KINDS)}.")
    lines = []
    for side in domain.sides:
        kind = draw(st.sampled_from(kinds))
        left = field if kind == "dirichlet" else f"dn({field})"
        if kind == "robin":
            variation = draw(st.sampled_from(["", *(f"*(1 + {x}^2)" for x in domain.coordinates)]))
            left += f" + {float(draw(_tenths(0.5, 3)))}{variation}*{field}"
        lines.append(f"{left} = 0 on {side}")
    return lines


@st.composite
def problems(
    draw: st.DrawFn, domain: st.SearchStrategy[Geometry] | None = None, kinds: Sequence[str] = KINDS
) -> Problem:
    """Well-posed problems for one field, u, manufactured so that a smooth function is exact."""
    geometry = draw(domains() if domain is None else domain)
    lines = [geometry.text, *draw(conditions(geometry, kinds=kinds))]
    order = draw(st.integers(1, 2)) if geometry.has_time else 0
    reaction = draw(st.sampled_from(["u", "u + u^3", "2*u + sin(u)"]))
    lines += [
        f"{['', 'u_t ', 'u_tt '][order]}- lap(u) + {reaction} = 0",
        *["u = 0 on t = 0", "u_t = 0 on t = 0"][:order],
    ]
    return parse("\n".join(lines)).manufacture(u=draw(smooth_functions(*geometry.coordinates)))
