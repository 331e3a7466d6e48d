import math
from collections import Counter
from itertools import combinations

import numpy as np
import pytest

import pinnc
from pinnc.solution.mesh import mesh


def meshed(extent, count, **fixed):
    domain = pinnc.parse(f"domain {extent}\nlap(u) = 1\nu = 0 on boundary").system.domain
    found = mesh(domain, {name: count for name in domain.names if name not in fixed}, fixed)
    corners = np.column_stack([*found.points.values()])[found.cells]
    return domain, found, np.linalg.det(corners[:, 1:] - corners[:, :1]) / math.factorial(len(found.points))


@pytest.mark.parametrize(
    ("extent", "count", "fixed", "measure", "tolerance"),
    [
        ("x in [0, 3] where abs(x - 1.5) > 0.4", 12, {}, 2.2, 1e-7),
        ("(x, y) in rectangle([-1, 1], [-1, 1]) - rectangle([0, 1], [-1, 0])", 9, {}, 3, 1e-12),
        ("(x, y) in disk([0, 0], 1) - disk([0.1, 0], 0.5)", 60, {}, 0.75 * math.pi, 1e-3),
        ("(x, y, z) in ball([0, 0, 0], 1)", 25, {}, 4 / 3 * math.pi, 1e-2),
        ("(x, y, z) in ball([0, 0, 0], 1)", 60, {"z": 0.6}, 0.64 * math.pi, 1e-3),
    ],
)
def test_cells_fill_the_shape(extent, count, fixed, measure, tolerance):
    domain, found, volumes = meshed(extent, count, **fixed)
    assert volumes.min() > 0
    assert volumes.sum() == pytest.approx(measure, rel=tolerance)
    assert domain.contains(found.points | fixed).all()


def test_only_faces_on_the_boundary_lack_a_neighbour():
    _, found, _ = meshed("(x, y, z) in ball([0, 0, 0], 1)", 10)
    faces = Counter(face for cell in np.sort(found.cells).tolist() for face in combinations(cell, 3))
    assert set(faces.values()) == {1, 2}
    outer = np.unique([face for face, count in faces.items() if count == 1])
    np.testing.assert_allclose(np.linalg.norm([*found.points.values()], axis=0)[outer], 1, atol=1e-6)
