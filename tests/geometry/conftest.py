import math

import pytest

from pinnc.geometry.domain import Coordinate, Region, build_domain


@pytest.fixture(scope="session")
def make():
    """`make(shape, t=(0, 1))` or `make(x=(0, 1), where=test)`; a shape takes the coordinates x, y, z, ..."""

    def domain(shape=None, where=None, periodic="", **intervals):
        names = tuple("xyzabcdefg"[: shape.dimension]) if shape else ()
        ends = {**dict.fromkeys(names, (math.nan, math.nan)), **intervals}
        roles = {"t": "time", "nu": "parameter"}
        coordinates = [Coordinate(name, *ends[name], roles.get(name, "space"), name in periodic) for name in ends]
        return build_domain(coordinates, [Region(names, shape)] if shape else [], where)

    return domain
