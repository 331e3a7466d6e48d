"""Functions of two coordinates, as colours on the true shape of their slice."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colorbar import Colorbar
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator
from matplotlib.tri import Triangulation

from pinnc.geometry.domain import Domain
from pinnc.pictures.canvas import Panel, plain
from pinnc.pictures.curves import in_view, titled
from pinnc.pictures.subjects import Subject, sampled
from pinnc.solution.mesh import Mesh, even_counts, mesh
from pinnc.solution.views import View

POINTS = 36_000
_SLENDER = 12  # a shape that is longer than this, for its width, is stretched


@dataclass(frozen=True)
class Slice:
    view: View
    mesh: Mesh
    values: np.ndarray


def axes_of(view: View) -> list[str]:
    """Time runs to the right."""
    return sorted(view.axes, key=lambda name: view.domain[name].role != "time")


def slice_of(subject: Subject, view: View, count: int = POINTS) -> Slice | None:
    cells = mesh(view.domain, even_counts(view.domain, axes_of(view), count), view.fixed)
    return Slice(view, cells, sampled(subject.value, {**view.fixed, **cells.points})) if len(cells.cells) else None


def aspect_of(domain: Domain, names: Sequence[str]) -> float | None:
    """Width over height, where both axes are lengths: a periodic coordinate beside a plain one may be an angle."""
    across, up = (domain[name] for name in names)
    ratio = (across.high - across.low) / (up.high - up.low)
    lengths = across.role == up.role == "space" and across.periodic == up.periodic
    return ratio if lengths and 1 / _SLENDER <= ratio <= _SLENDER else None


def colours_for(values: np.ndarray, is_deviation: bool) -> ScalarMappable:
    """White is zero for what has both signs. A singular point does not get to wash out the rest."""
    finite = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    least, low, high, most = np.quantile(finite, [0, 0.005, 0.995, 1])
    if most - least <= (1.5 if is_deviation else 5) * (high - low) or low == high:
        low, high = least, most
    size = max(-low, high)
    if min(-low, high) > (0 if is_deviation else 0.2 * size):
        return ScalarMappable(Normalize(-size, size), "RdBu_r")
    if high - low <= 1e-12 * size:
        low, high = low - (0.1 * size or 1), high + (0.1 * size or 1)
    return ScalarMappable(Normalize(low, high), "Reds" if is_deviation and low >= 0 else "viridis")


def _scale(colours: ScalarMappable) -> dict[str, Any]:
    return {"cmap": colours.cmap, "norm": colours.norm}


def _rim(triangles: Triangulation) -> LineCollection:
    cell, side = np.nonzero(triangles.neighbors < 0)
    ends = np.column_stack([triangles.triangles[cell, side], triangles.triangles[cell, (side + 1) % 3]])
    segments = np.stack([triangles.x[ends], triangles.y[ends]], axis=-1)
    return LineCollection(list(segments), colors="0.15", linewidths=0.8, capstyle="round")


def paint(axes: Axes, part: Slice, colours: ScalarMappable) -> Triangulation:
    across, up = part.mesh.points.values()
    triangles = Triangulation(across, up, part.mesh.cells)
    axes.add_collection(_rim(triangles), autolim=False)
    triangles.set_mask(np.isnan(part.values)[part.mesh.cells].any(axis=1))
    values = np.nan_to_num(part.values)
    axes.tripcolor(triangles, values, shading="gouraud", rasterized=True, **_scale(colours))
    return triangles


def furnish(axes: Axes, title: str, view: View, colours: ScalarMappable, values: np.ndarray) -> Colorbar:
    """The axes, the title and the colour bar."""
    domain, names, (low, high) = view.domain, axes_of(view), colours.get_clim()
    margin = 0.02 if domain.regions or domain.test is not None else 0.0
    for name, label in zip(names, "xy"):
        ends = np.array([domain[name].low, domain[name].high])
        axes.set(**{f"{label}lim": ends + margin * (ends - ends[::-1]), f"{label}label": plain(name)})
    axes.locator_params(axis="x", nbins=5)  # long labels would run together
    axes.spines[["top", "right"]].set_visible(not margin)
    axes.set_title(titled(title, view), fontsize="medium")
    if aspect := aspect_of(domain, names):
        axes.set_aspect("equal")
    thickness = 0.045 / (aspect or 1) ** (1 if (aspect or 1) < 1 else 0.5)
    place = axes.inset_axes((1 + 0.7 * thickness, 0, thickness, 1))  # as tall as the shape, whatever its aspect
    beyond = int(np.any(values < low)) + 2 * int(np.any(values > high))
    bar = axes.figure.colorbar(colours, cax=place, extend=("neither", "min", "max", "both")[beyond])
    place.ticklabel_format(axis="y", scilimits=(-3, 6))
    place.yaxis.set_offset_position("left")
    return bar


def _draw_map(subject: Subject, part: Slice, colours: ScalarMappable, axes: Axes) -> None:
    triangles, values = paint(axes, part, colours), np.nan_to_num(part.values)
    # Contours lie between round values: one at the value of a flat part, such as zero, would trace round-off.
    ticks = np.asarray(MaxNLocator(10).tick_values(*colours.get_clim()))
    levels = [level for level in (ticks[1:] + ticks[:-1]) / 2 if values.min() < level < values.max()]
    if levels and not subject.is_deviation:
        axes.tricontour(triangles, values, levels=levels, colors="k", linewidths=0.4, linestyles="solid", alpha=0.3)
    for data in subject.data:
        if (near := in_view(data, part.view)).any():
            x, y = (data.points[name][near] for name in part.mesh.points)
            size, rim = np.clip(2500 / len(x), 3, 22), {"edgecolor": "0.9", "linewidth": 0.6, "zorder": 3}
            axes.scatter(x, y, size, data.values[near], **_scale(colours)).set(**rim)
    furnish(axes, subject.title, part.view, colours, part.values)


def map_panels(subject: Subject, views: Sequence[View]) -> list[Panel]:
    """One for each view that meets the domain, on one scale of colours."""
    parts = [part for view in views if (part := slice_of(subject, view, POINTS // min(2, len(views))))]
    if not parts:
        return []
    colours = colours_for(np.concatenate([part.values for part in parts]), subject.is_deviation)
    aspect = aspect_of(views[0].domain, axes_of(views[0]))
    return [Panel(partial(_draw_map, subject, part, colours), aspect) for part in parts]
