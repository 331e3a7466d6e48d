"""What the noise in the data leaves open: standard errors, correlations, and the misfit against the noise."""

from __future__ import annotations

import math
from dataclasses import replace

import torch

from pinnc import deadline
from pinnc.compiler.plan import Block
from pinnc.runtime.batch import Part
from pinnc.runtime.weights import Weights
from pinnc.training.attempt import Attempt, Statistics
from pinnc.training.fitting import Fit
from pinnc.training.result import Estimate, Misfit, Pieces
from pinnc.training.yardstick import Yardstick

_MOST_DIRECTIONS = 200


def with_statistics(
    attempt: Attempt, fit: Fit, yardstick: Yardstick, parts: dict[Block, Part], weights: Weights
) -> Attempt:
    """The covariance is R^-1 (J/R)^T (J/R) R^-T, with J the rows that are uncertain. The equations are not."""
    factor, influence, _ = fit.influence(parts, weights, ("data", "smoothness"))
    _, singular, directions = deadline.in_time(torch.linalg.svd, influence, full_matrices=False)
    data = fit.influence(parts, weights, ("data",))[1] if fit.smoothing else influence
    count, misfits = fit.objective.measurements, fit.misfits(weights)
    left = count - float(data.square().sum())  # degrees of freedom
    chi_square = sum(misfit / fit.noise[block] ** 2 for block, misfit in misfits.items())
    stated = [measured.noise is not None for measured in fit.measured.values()]
    notes = []
    if any(stated):
        scale = 1.0
        if _is_unlikely(chi_square, left):
            notes.append(
                f"The model does not explain the data: the misfit is {math.sqrt(chi_square / left):.3g} times the "
                "stated noise. The standard errors assume the stated noise, and are too small."
            )
    elif left > 0.25:
        scale = math.sqrt(chi_square / left)
    else:
        scale = math.nan
        notes.append("The fit passes through every point, so the noise cannot be estimated. State it with `noise`.")
    kept = (singular >= 1e-4 * singular[0]).nonzero()[:_MOST_DIRECTIONS, 0]
    spread = factor.over((directions[kept] * singular[kept, None]).T.contiguous()).T * (scale / fit.unit)
    spread = torch.stack([factor.linear.expanded(row) for row in spread])
    slopes = yardstick.constant_slopes(weights) @ spread.T
    errors = slopes.norm(dim=1)
    unknowns = {
        name: Estimate(estimate.value, error if math.isfinite(error) else None)
        for (name, estimate), error in zip(attempt.statistics.unknowns.items(), errors.tolist())
    }
    correlations = (slopes @ slopes.T / torch.outer(errors, errors)).nan_to_num(0.0)
    report = tuple(
        Misfit(
            data.file,
            data.name,
            len(data.values),
            block.unit * math.sqrt(misfits[block] / len(data.values)),
            block.unit * fit.noise[block] * (0.0 if math.isnan(scale) else scale),
            data.noise is not None,
        )
        for block, data in fit.measured.items()
    )
    [piece] = attempt.solution.pieces
    return replace(
        attempt,
        solution=Pieces((replace(piece, spread=None if math.isnan(scale) else spread.contiguous()),)),
        statistics=Statistics(unknowns, tuple(map(tuple, correlations.tolist())), report, tuple(notes)),
    )


def _is_unlikely(chi_square: float, freedom: float) -> bool:
    """Beyond one chance in a thousand, by the Wilson-Hilferty approximation."""
    variance = 2 / (9 * max(freedom, 1e-9))
    return freedom > 0.25 and (chi_square / freedom) ** (1 / 3) > 1 - variance + 3.09 * math.sqrt(variance)
