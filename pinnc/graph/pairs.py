"""Complex arithmetic on pairs of real nodes. A real value has the node ZERO as its imaginary part."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from pinnc.graph.nodes import ONE, ZERO, Constant, Node, call, constant, positive, select


class Pair(NamedTuple):
    re: Node
    im: Node = ZERO

    @property
    def is_real(self) -> bool:
        return self.im is ZERO

    def map(self, linear: Callable[[Node], Node]) -> Pair:
        return Pair(linear(self.re), linear(self.im))


def plus(a: Pair, b: Pair) -> Pair:
    return Pair(a.re + b.re, a.im + b.im)


def times(a: Pair, b: Pair) -> Pair:
    return Pair(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re)


def modulus(z: Pair) -> Node:
    return select(positive(-z.re), -z.re, z.re) if z.is_real else (z.re**2 + z.im**2) ** 0.5


def power(base: Pair, exponent: Pair) -> Pair:
    if exponent.is_real and isinstance(exponent.re, Constant):
        n = exponent.re.value
        if base.is_real:
            return Pair(base.re**n)
        if n == -1:
            return Pair(base.re, -base.im).map(lambda part: part / (base.re**2 + base.im**2))
        if n.is_integer():
            if n < 0:
                return power(power(base, Pair(constant(-1))), Pair(constant(-n)))
            half = power(base, Pair(constant(n // 2))) if n > 1 else Pair(ONE)
            return times(times(half, half), base if n % 2 else Pair(ONE))
    return FUNCTIONS["exp"](times(exponent, FUNCTIONS["log"](base)))


def _over(a: Pair, b: Pair) -> Pair:
    return times(a, power(b, Pair(constant(-1))))


def _addition_theorem(f: str, g: str, df: str, dg: str, sign: float = 1) -> Callable[[Pair], Pair]:
    return lambda z: Pair(call(f, z.re) * call(g, z.im), sign * call(df, z.re) * call(dg, z.im))


FUNCTIONS: dict[str, Callable[[Pair], Pair]] = {
    "exp": _addition_theorem("exp", "cos", "exp", "sin"),
    "sin": _addition_theorem("sin", "cosh", "cos", "sinh"),
    "cos": _addition_theorem("cos", "cosh", "sin", "sinh", -1),
    "sinh": _addition_theorem("sinh", "cos", "cosh", "sin"),
    "cosh": _addition_theorem("cosh", "cos", "sinh", "sin"),
    "tan": lambda z: Pair(call("tan", z.re)) if z.is_real else _over(FUNCTIONS["sin"](z), FUNCTIONS["cos"](z)),
    "tanh": lambda z: Pair(call("tanh", z.re)) if z.is_real else _over(FUNCTIONS["sinh"](z), FUNCTIONS["cosh"](z)),
    "sech": lambda z: Pair(call("sech", z.re)) if z.is_real else _over(Pair(ONE), FUNCTIONS["cosh"](z)),
    "log": lambda z: Pair(call("log", z.re)) if z.is_real else Pair(call("log", modulus(z)), call("atan2", z.im, z.re)),
    "abs": lambda z: Pair(modulus(z)),
    "re": lambda z: Pair(z.re),
    "im": lambda z: Pair(z.im),
    "conj": lambda z: Pair(z.re, -z.im),
}
