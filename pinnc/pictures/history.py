"""How training went."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from pinnc.pictures.canvas import Panel, plain
from pinnc.reports.layout import with_error
from pinnc.solution import BaseSolution
from pinnc.training.options import Progress
from pinnc.training.result import Estimate


def equality(name: str, found: Estimate) -> str:
    """A long name is cut, and never its value."""
    return f"{plain(name, 32)} = {with_error(found.value, found.stderr).replace('+/-', '±')}"


def _finish(axes: Axes, title: str) -> None:
    axes.set_title(title, fontsize="medium")
    axes.set_xlabel("step")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.grid(alpha=0.25)


def _draw_errors(history: Sequence[Progress], axes: Axes) -> None:
    history = [*{entry.step: entry for entry in history}.values()]  # an estimate repeats the step that it judges
    steps = np.array([entry.step for entry in history])
    losses = np.array([entry.loss for entry in history], dtype=float)
    errors = np.array([entry.error_estimate for entry in history], dtype=float)
    for values, style, label in ((losses, ".-", "loss"), (errors, "o", "estimated error")):
        shown = np.isfinite(values) & (values > 0)
        axes.plot(steps[shown], values[shown], style, markersize=4, linewidth=1.2, label=label)
        if shown.any():
            axes.set_yscale("log")
    axes.legend(fontsize="small")
    _finish(axes, "training")


def _draw_unknown(history: Sequence[Progress], name: str, found: Estimate, axes: Axes) -> None:
    entries = [entry for entry in history if name in entry.unknowns]
    axes.plot([entry.step for entry in entries], [entry.unknowns[name] for entry in entries], ".-", linewidth=1.2)
    axes.axhline(found.value, color="k", linestyle="--", linewidth=0.9)
    if found.stderr and np.isfinite(found.stderr):
        axes.axhspan(found.value - 2 * found.stderr, found.value + 2 * found.stderr, alpha=0.2, linewidth=0)
    _finish(axes, equality(name, found))


def history_panels(solution: BaseSolution) -> list[Panel]:
    unknowns = (partial(_draw_unknown, solution.history, *each) for each in solution.unknowns.items())
    return [Panel(partial(_draw_errors, solution.history)), *map(Panel, unknowns)]
