"""Second derivatives from differences of slopes."""

import numpy as np

from pinnc.fitting.curvature import Curvature
from pinnc.fitting.model import Prediction


def test_one_wild_difference_does_not_hide_how_far_the_minimum_is():
    def at(x):
        slopes = 0.01 * (x - 1) + 1e4 * x[0] * np.eye(7)[6]
        return Prediction(x[None], np.zeros(1), slopes[None], ())

    here = at(np.zeros(7))
    curvature = Curvature(here, np.eye(7), np.ones(1), 1e-4, at)
    assert np.abs(curvature.step(here) + curvature.undecided(here)).max() > 0.5
