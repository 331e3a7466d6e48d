"""One descent by sequential quadratic programming, in scaled variables that start at zero."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from pinnc.geometry.levels import Array

_STEPS = 200


def programmed(
    rows: Callable[[Array], tuple[Array, Array]],
    kinds: dict[str, Array],
    box: Array,
    axes: Array,
    gain: float,
    is_over: Callable[[list[Array]], bool],
) -> Array:
    """Where the first of the `rows`, which come with their slopes, is least to within about `gain`.

    Those that `kinds` lists as "eq" must be zero, and as "ineq" not positive. The two rows of `box` have the bounds.
    The curvature is expected to be one along each column of `axes`. `is_over` is shown the path after each step.
    """
    from scipy.optimize import minimize  # slow to import, and fits do not need it

    path, is_open = [0 * box[0]], box[0] < box[1]
    if not (axes := axes[:, ~axes[~is_open].any(0)]).size:
        return path[0]
    sides, walls = np.vstack([axes[is_open], -axes[is_open]]), np.r_[box[0, is_open], -box[1, is_open]]

    def values(y: Array) -> Array:
        return rows(np.clip(axes @ y, *box))[0]

    def slopes(y: Array) -> Array:
        return rows(np.clip(axes @ y, *box))[1] @ axes

    def stepped(y: Array) -> Array:
        """The slopes of the objective are asked for once after each step."""
        path.append(np.clip(axes @ y, *box))
        if len(path) > 2 and is_over(path):
            raise StopIteration
        return slopes(y)[0]

    limits = [
        {"type": kind, "fun": lambda y, k: -values(y)[k], "jac": lambda y, k: -slopes(y)[k], "args": (own,)}
        for kind, own in kinds.items()
        if len(own)
    ]
    limits.append({"type": "ineq", "fun": lambda y: sides @ y - walls, "jac": lambda y: sides})
    stops = {"maxiter": _STEPS, "ftol": gain}
    try:
        y = minimize(lambda y: values(y)[0], 0 * axes[0], (), "SLSQP", stepped, constraints=limits, options=stops).x
    except StopIteration:
        return path[-1]
    return np.clip(axes @ y, *box)
