import numpy as np
import pytest

from pinnc.errors import DataError
from pinnc.files.tables import read_table
from pinnc.system import Table

ROWS = [[1, 20, 5], [0, 10, 1], [0, 30, 3], [1, 10, 4], [0, 20, 2], [1, 30, 6]]
GRID = Table("f", ("x", "y"), (np.array([0, 1]), np.array([10, 20, 30])), np.array([[1, 2, 3], [4, 5, 6]]))


def read(content, arguments="xy"):
    return read_table(content, name="f", arguments=list(arguments))


def test_a_file_in_any_order(tmp_path):
    path = tmp_path / "f.csv"
    path.write_text("F;note;y;x\n" + "".join(f"{f},0;a;{y};{x}\n" for x, y, f in ROWS) + ";end;;\n")
    assert read(path) == GRID


@pytest.mark.parametrize(
    "content",
    [ROWS, np.array(ROWS), dict(zip("xyf", np.array(ROWS).T)), (([1, 0], [10, 20, 30]), [[4, 5, 6], [1, 2, 3]])],
)
def test_python_forms(content):
    assert read(content) == GRID


@pytest.mark.parametrize("content", [([2, 0], [5, 7]), (([2, 0],), [5, 7]), [[2, 5], [0, 7]]])
def test_a_tuple_is_a_pair_and_a_list_is_rows(content):
    assert read(content, "t") == Table("f", ("t",), (np.array([0, 2]),), np.array([7, 5]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ROWS[1:], "no row for x = 1, y = 20"),
        ([*ROWS, [0, 10, 9]], "row 7: x = 0, y = 10 is in row 2 too"),
        ([*ROWS[:5], [1, 30, np.nan]], "row 6, column 3"),
        ([[0, 10, 1], [0, 20, 1], [0, 30, 1]], "fewer than two values of x"),
        (np.zeros((4, 2)), "shape of a table"),
        ((([0, 1], [10, 20, 30]), np.zeros((3, 2))), "shape of a table"),
        ({"x": [0], "f": [1]}, "no column is named y"),
    ],
)
def test_errors(content, message):
    with pytest.raises(DataError, match=message):
        read(content)


def test_scattered_points_are_refused_without_building_their_grid():
    with pytest.raises(DataError, match="no row for"):
        read(np.random.default_rng(0).random((10_000, 6)), "vwxyz")
