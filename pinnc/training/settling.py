"""Whether a solution of ODEs has come to rest for ever, and where."""

from __future__ import annotations

import numpy as np

from pinnc.compiler.analysis.linearised import companion, pseudoinverse, terms_of
from pinnc.compiler.marching import Marching
from pinnc.compiler.probe import probe
from pinnc.graph.nodes import Read
from pinnc.training.far_field import ROUND_OFF, symbol
from pinnc.training.growth import FOLLOWED
from pinnc.training.slices import KnownPiece

_AHEAD = np.geomspace(1e-3, 1e40, 430)  # in units of the way that has been come


@np.errstate(all="ignore")
def rest(
    marching: Marching, last: KnownPiece, near: float, allowed: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """The values at which the fields stay and how far they move from `near` on, if none moves more than is `allowed`.

    One implicit Euler step to each later time says how far they would move.
    """
    problem, axis = marching.problem, marching.axis
    names, equations, steps = (
        [field.name for field in problem.fields],
        problem.equations,
        (near - marching.start) * _AHEAD,
    )
    orders, terms = [marching.orders[name] for name in names], terms_of(problem, equations)
    points = {axis: near + steps}
    holds = np.array([s.patch.contains(points) for s in equations])

    def at_rest(state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        def value(leaf: Read) -> float:
            return 0.0 if any(leaf.orders) else state[names.index(leaf.name)]

        found = np.array(
            probe([*(s.residual for s in equations), *(t.coefficient for t in terms)], points, problem.domain, value)
        )
        return found[: len(equations)] * holds, found[len(equations) :] * holds[[term.row for term in terms]]

    def now(name: str, order: int) -> float:
        return float(last.values(name, (order,), np.array(near)))

    state = np.array([now(name, 0) for name in names])
    residuals, coefficients = at_rest(state)
    is_known = np.isfinite(residuals).all(0)  # a known function may overflow on its way to zero
    for term, coefficient in zip(terms, coefficients):  # the momentum that it still has
        for order in range(1, term.orders[axis]):
            residuals[term.row] -= coefficient * now(names[term.column], order) / steps ** (term.orders[axis] - order)
    matrices = symbol(terms, coefficients, {axis: 1 / steps}, len(equations), len(names)).real[is_known]
    inverse = pseudoinverse(matrices)
    moves = -(inverse @ residuals.T[is_known, :, None])[..., 0]
    noise = ROUND_OFF * np.abs(inverse) @ np.abs(matrices) @ np.abs(state)
    if not is_known[0] or not (np.abs(moves) <= allowed + noise).all():
        return None
    telling = moves[(noise <= allowed).all(1)]
    state = state + telling[-1:].sum(0)
    blocks = np.zeros((len(steps), len(equations), len(names), max(orders) + 1))
    for term, coefficient in zip(terms, np.nan_to_num(at_rest(state)[1], posinf=0, neginf=0)):
        blocks[:, term.row, term.column, term.orders[axis]] += coefficient
    rates = (
        np.linalg.eigvals(np.nan_to_num(companion(blocks, orders), posinf=0, neginf=0)) * np.gradient(steps)[:, None]
    )
    rises = (rates.real.max(1) - 10 * ROUND_OFF * np.abs(rates).max(1)).clip(0)
    return (state, np.abs(telling).max(0, initial=0)) if rises.sum() < FOLLOWED else None
