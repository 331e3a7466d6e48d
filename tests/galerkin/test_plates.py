"""Plates with free edges, on cells."""

import pytest

import pinnc
from pinnc.training import rounds

PLATE = """domain x in [0, 1], y in [0, 1]; field w; let g = 1/(1.3 - x + y^2)
    lap(lap(w)) = lap(lap(g)); exact w = g
    w_yy + 0.3*w_xx = g_yy + 0.3*g_xx on y = 0, y = 1
    w_yyy + 1.7*w_xxy = g_yyy + 1.7*g_xxy on y = 0, y = 1
    [w, w_x] = [g, g_x] on x = 0
"""


FREE = "[w_xx + 0.3*w_yy, w_xxx + 1.7*w_xyy] = [g_xx + 0.3*g_yy, g_xxx + 1.7*g_xyy] on x = 1"
CORNERS = "w_xy(1, 0) = g_xy(1, 0); w_xy(1, 1) = g_xy(1, 1)"


@pytest.mark.parametrize(
    "end", ["[w, w_x] = [g, g_x] on x = 1", "[w, w_xx] = [g, g_xx] on x = 1", f"{FREE}; {CORNERS}"]
)
def test_a_plate_with_free_edges(end, monkeypatch):
    monkeypatch.setattr(rounds.Rounds, "fast_path", None)
    solution = pinnc.solve(PLATE + end, tol=1e-4)
    assert solution.history[-1].stage == "cells"
    assert solution.true_error < 3 * solution.error_estimate < 3e-4


def test_the_modes_of_a_cantilever_plate():
    """No force acts at its two free corners."""
    solution = pinnc.solve(
        "domain x in [0, 1], y in [0, 1]; eigenvalue k modes 2; lap(lap(w)) = k^2*w; [w, w_x] = 0 on x = 0\n"
        "[w_yy + 0.3*w_xx, w_yyy + 1.7*w_xxy] = 0 on y = 0, y = 1; [w_xx + 0.3*w_yy, w_xxx + 1.7*w_xyy] = 0 on x = 1",
        tol=1e-4,
        progress=False,
    )
    assert solution.eigenvalues == pytest.approx([3.4710, 8.5062], rel=2e-5)


def test_the_modes_of_a_plate_that_is_supported_on_two_sides():
    """Levy's series gives them exactly."""
    solution = pinnc.solve(
        "domain x in [0, 1], y in [0, 1]; eigenvalue k modes 3; lap(lap(w)) = k^2*w; [w, w_xx] = 0 on x = 0, x = 1\n"
        "[w_yy + 0.3*w_xx, w_yyy + 1.7*w_xxy] = 0 on y = 0, y = 1",
        tol=1e-5,
        progress=False,
    )
    assert solution.eigenvalues == pytest.approx([9.631385, 16.134777, 36.725642], rel=2e-7)


def test_a_plate_on_four_posts():
    """Timoshenko and Woinowsky-Krieger give 0.0255 for the middle."""
    solution = pinnc.solve(
        "domain x in [0, 1], y in [0, 1]; lap(lap(w)) = 1; w(0, 0) = 0; w(1, 0) = 0; w(0, 1) = 0; w(1, 1) = 0\n"
        "[w_xx + 0.3*w_yy, w_xxx + 1.7*w_xyy] = 0 on x = 0, x = 1\n"
        "[w_yy + 0.3*w_xx, w_yyy + 1.7*w_xxy] = 0 on y = 0, y = 1; report sag = w(0.5, 0.5)",
        tol=1e-4,
        progress=False,
    )
    assert solution.reports["sag"].value == pytest.approx(0.0255, abs=5e-5)
