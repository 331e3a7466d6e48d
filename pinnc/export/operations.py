"""The graph's operations as an exported program can hold them: no SciPy, and no choice made from values."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pinnc.errors import Unsupported
from pinnc.graph.functions import ELEMENTARY
from pinnc.graph.nodes import Bucket, Call, Node, Power
from pinnc.runtime.backend import Torch

_ERFCX_DEGREE, _ERFCX_SCALE = 26, 4.0


class Traceable(Torch):
    def function(self, node: Call) -> Callable[..., Any]:
        if node.op not in (*ELEMENTARY, "sech", "erf", "erfc"):
            raise Unsupported(
                f"the trial function uses {node.op}, which an exported model cannot hold",
                "Export values to a .csv, .npz or .vtu. If a condition brings the function in, mark it `soft`.",
            )
        return super().function(node)

    def operation(self, node: Node, axes: Mapping[str, int]) -> Callable[..., Any]:
        if node.op == "guard":
            return lambda test, value: torch.where(test, value, value.detach())
        return super().operation(node, axes)


class Portable(Traceable):
    """ONNX Runtime has several functions only in single precision. These are built from what it has in double.

    Every constant is a tensor, as the exporter may round a Python number to single precision.
    """

    def function(self, node: Call) -> Callable[..., Any]:
        built: dict[str, Callable[..., Tensor]] = {
            "cos": self._cos,
            "tan": lambda x: x.sin() / self._cos(x),
            "sinh": lambda x: x.tanh() * _cosh(x),
            "cosh": _cosh,
            "sech": lambda x: 1 / _cosh(x),
            "atan2": self._atan2,
            "atan": lambda x: self._atan2(x, torch.ones_like(x)),
            "asin": lambda x: self._atan2(x, ((1 - x) * (1 + x)).sqrt()),
            "acos": lambda x: self._atan2(((1 - x) * (1 + x)).sqrt(), x),
            "erfc": self._erfc,
            "erf": lambda x: 1 - self._erfc(x),
        }
        return built.get(node.op) or super().function(node)

    def operation(self, node: Node, axes: Mapping[str, int]) -> Callable[..., Any]:
        if isinstance(node, Bucket):
            return partial(self._bucket, node.knots.values[1:-1])
        if isinstance(node, Power) and not node.exponent.is_integer():
            return lambda base: base ** self.array(node.exponent)
        return super().operation(node, axes)

    def _cos(self, x: Tensor) -> Tensor:
        return (self.array(math.pi / 2) - x).sin()

    def _atan2(self, y: Tensor, x: Tensor) -> Tensor:
        """One step of Newton's method from the angle in single precision, which triples its digits."""
        size = torch.maximum(x.abs(), y.abs())
        x, y = torch.where(size > 0, _share(x, size), torch.ones_like(size)), _share(y, size)
        half_turn = torch.where(y < 0, self.array(-math.pi), self.array(math.pi))
        rough = (y / x.abs()).float().atan().double()
        rough = torch.where(x < 0, half_turn - rough, rough)
        sine, cosine = rough.sin(), self._cos(rough)
        return rough + (y * cosine - x * sine) / (x * cosine + y * sine)

    def _erfc(self, x: Tensor) -> Tensor:
        """exp(-x^2) times a polynomial in a variable that maps the half-line to [-1, 1]."""
        s = 1 - 2 * _ERFCX_SCALE / (x.abs() + _ERFCX_SCALE)
        total = torch.zeros_like(s)
        for coefficient in _erfcx_coefficients()[::-1]:
            total = total * s + self.array(coefficient)
        tail = total * (1 - s) * (-x * x).exp()
        return torch.where(x < 0, 2 - tail, tail)

    def _bucket(self, inner: np.ndarray, position: Tensor) -> Tensor:
        """How many knots lie at or below each position, by bisection: ONNX has no sorted search."""
        bits = len(inner).bit_length()
        knots = self.array(np.pad(inner, (1, 2**bits - len(inner) - 1), constant_values=np.inf))
        index = torch.zeros_like(position).long()
        for bit in reversed(range(bits)):
            index = index + 2**bit * (knots[index + 2**bit] <= position).long()
        return index


def _cosh(x: Tensor) -> Tensor:
    return (x.exp() + (-x).exp()) / 2


def _share(part: Tensor, size: Tensor) -> Tensor:
    """`part / size`, also where both are zero or infinite."""
    return torch.where(part.abs() < size, part / size, (part > 0).double() - (part < 0).double())


@cache
def _erfcx_coefficients() -> np.ndarray:
    from scipy.special import erfcx

    def scaled(s: Any) -> Any:
        return erfcx(_ERFCX_SCALE * (1 + s) / (1 - s)) / (1 - s)

    return np.polynomial.chebyshev.cheb2poly(np.polynomial.chebyshev.chebinterpolate(scaled, _ERFCX_DEGREE))
