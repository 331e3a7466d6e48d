"""The points at which two cells meet on the edge of a plate."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.polynomial.legendre import leggauss, legvander

from pinnc.compiler.form.integrands import supplied
from pinnc.galerkin.panels import BoundaryPanels, CellPanels
from pinnc.geometry.levels import Array
from pinnc.partition.quadrature import Panels

_MEETING = 1e-4  # of a panel's length, and in radians: ends that are nearer than this are one, on a smooth edge


def _at_ends(values: Array) -> Array:
    """From the values at the Gauss nodes of each panel."""
    nodes = leggauss(values.shape[1])[0]
    return legvander([-1, 1], len(nodes) - 1) @ np.linalg.inv(legvander(nodes, len(nodes) - 1)) @ values


def joints_of(boundary: Sequence[BoundaryPanels]) -> Iterator[CellPanels]:
    """Their terms vanish for the true solution wherever they are taken, so the points need not be exact."""
    from scipy.spatial import KDTree

    compiled, space, rules = boundary[0].compiled, boundary[0].sides[0].space, [p.sides[0].panels for p in boundary]
    ends = np.concatenate([_at_ends(rule.points) for rule in rules])
    normals = np.concatenate([_at_ends(np.broadcast_to(p.normals, r.points.shape)) for p, r in zip(boundary, rules)])
    cells, applies = (np.concatenate(each) for each in zip(*((p.sides[0].cells, p.imposes) for p in boundary)))
    chords = ends[:, 1] - ends[:, 0]
    is_turned = np.sum(chords * normals[:, 0, ::-1] * [-1, 1], 1) < 0
    ends[is_turned], normals[is_turned] = ends[is_turned, ::-1], normals[is_turned, ::-1]
    gaps, after = KDTree(ends[:, 0]).query(ends[:, 1])
    meets = (gaps < _MEETING * np.hypot(*chords.T)) & (np.hypot(*(normals[after, 0] - normals[:, 1]).T) < _MEETING)
    if len(own := np.flatnonzero(meets & (cells != cells[after]))):
        points = Panels(ends[own, 1:], np.ones((len(own), 1)))
        sides = [space.samples(points, cells[each], space.degree) for each in (own, after[own])]
        # The most by which the square of a polynomial at the point can exceed its integral over the cell.
        first, second = (
            np.sum(side.table(space.value) ** 2 * (space.degrees <= space.cell_degrees[side.cells, None, None]), 2)
            / space.volumes[side.cells, None]
            for side in sides
        )
        joints = CellPanels(compiled, sides, boundary[0].holds, normals[own, 1:])
        joints.integral, share = compiled.joints, second / (first + second)
        joints.columns |= {supplied("share"): share, supplied("trace"): share * first}
        joints.columns |= {
            supplied("applies", c): 1.0 * on[:, None] for c, on in enumerate((applies & applies[after])[own].T)
        }
        yield joints
