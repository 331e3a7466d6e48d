import csv
import io
from functools import partial

import numpy as np
import pytest

from pinnc.errors import DataError
from pinnc.files.points import read_points, write_csv
from pinnc.solution.points import column_in_si
from pinnc.system import Unit


def test_other_columns_are_ignored_and_rows_are_named(tmp_path):
    path = tmp_path / "at.csv"
    path.write_text('Probes\nT,t,x,what\nhot,1,0.5,"u(0, t)"\n\ninf,2,0.25,x\n')
    points = read_points(path, ["x"], optional=["t", "y"])
    assert {name: values.tolist() for name, values in points.items()} == {"x": [0.5, 0.25], "t": [1, 2]}
    assert points.where(1, "x") == f'{path}, row 5, column 3 ("x")'


@pytest.mark.parametrize(
    ("text", "message"), [("x,t\n1,2\n3,\n", "row 3, column 2"), ("x\n1\n", "no column is named t")]
)
def test_every_point_needs_every_coordinate(tmp_path, text, message):
    (tmp_path / "at.csv").write_text(text)
    with pytest.raises(DataError, match=message):
        read_points(tmp_path / "at.csv", ["x", "t"])


@pytest.mark.parametrize("units", ["m,s", "-,-"])
def test_a_stream_with_units(units):
    with pytest.warns(UserWarning, match="<stdin>: read as units"):
        points = read_points(io.BytesIO(f"x,t\r\n{units}\r\n1,2\r\n".encode("utf-16")), ["x", "t"])
    assert (points["x"].tolist(), points.where(0)) == ([1], "<stdin>, row 3")


def test_numbers_come_back_exactly(tmp_path):
    random = np.random.default_rng(0)
    columns = {name: random.normal(size=25_000) * 10.0 ** random.integers(-300, 300, 25_000) for name in "xt"}
    with (tmp_path / "out.csv").open("w") as stream:
        write_csv(stream, columns)
    np.testing.assert_equal(dict(read_points(tmp_path / "out.csv", ["x", "t"])), columns)


def test_headers_stay_text():
    stream = io.StringIO()
    write_csv(stream, {"u(0, t)": np.array([1, 2]), " -alpha*u_x": np.array(0.5), "h": np.array([1j, 2])})
    assert list(csv.reader(stream.getvalue().splitlines())) == [
        ["u(0, t)", "(-alpha*u_x)", "re(h)", "im(h)"],
        ["1.0", "0.5", "0.0", "1.0"],
        ["2.0", "0.5", "2.0", "0.0"],
    ]


def test_only_a_column_with_a_unit_is_converted():
    units = partial(column_in_si, {"x": Unit("m"), "t": Unit("min", 60.0)})
    points = read_points(io.BytesIO(b"X (MM),T\n1,2\n"), ["x", "t"], units=units)
    assert (points["x"].tolist(), points["t"].tolist()) == ([0.001], [2])
