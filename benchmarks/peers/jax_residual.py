"""A problem's residual at one point in JAX, by forward-mode derivatives, as scimba's own operators take them."""

from collections.abc import Callable
from functools import cache

import jax
import jax.numpy as jnp

from .problems import Array, Problem


def residual(problem: Problem, fields: Callable[[Array], Array], uniform_point: Array) -> Array:
    point = jnp.stack([problem.focus(uniform_point[0]), uniform_point[1]])

    @cache
    def along(coordinate: str) -> tuple[Array, Array, Array]:
        """Every field with its first and second derivatives, in one pass."""
        direction = jnp.array([float(name == coordinate) for name in problem.coordinates])
        (value, first), (_, second) = jax.jvp(lambda p: jax.jvp(fields, (p,), (direction,)), (point,), (direction,))
        return value, first, second

    def derivative(name: str) -> Array:
        field, _, suffix = name.partition("_")
        return along((suffix or problem.coordinates)[0])[len(suffix)][problem.fields.index(field)]

    return jnp.stack(problem.residual(jnp, derivative, *point))
