"""Fits a new model to the `guess` lines, whatever its networks are."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor, nn

from pinnc.compiler.plan import Plan
from pinnc.compiler.probe import probe, sample
from pinnc.geometry.domain import Place
from pinnc.geometry.patches import patches

_POINTS, _STEPS = 512, 200
_NEAR = 1e-3  # the gradient of the mean square miss, each field in its own size, at which the fit is near enough


def start_at_guesses(plan: Plan, networks: nn.Module, fields: Callable[..., dict[str, Tensor]]) -> None:
    """`fields(names, points)` evaluates the trial functions with these networks."""
    guesses, domain = plan.problem.guesses, plan.problem.domain
    trained = [parameter for parameter in networks.parameters() if parameter.requires_grad]
    if not (guesses and trained):
        return
    inside = sample(patches(domain, Place())[0], _POINTS)
    with torch.inference_mode(False), torch.enable_grad():
        points = {name: trained[0].new_tensor(inside[name]) for name in domain.names}
        wanted = dict(zip(guesses, map(trained[0].new_tensor, probe(list(guesses.values()), inside, domain))))
        optimizer = torch.optim.LBFGS(trained, max_iter=_STEPS, tolerance_grad=_NEAR, line_search_fn="strong_wolfe")

        def miss() -> Tensor:
            optimizer.zero_grad()
            found = fields(tuple(guesses), points)
            misses = [((found[name] - wanted[name]) / plan.scales.sizes[name]).square().mean() for name in guesses]
            (loss := torch.stack(misses).sum()).backward()
            return loss

        optimizer.step(miss)
        optimizer.zero_grad()
