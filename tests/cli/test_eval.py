import csv
import io

import numpy as np
import pytest

import pinnc


def table(run):
    assert (run.status, run.err) == (0, "")
    header, *rows = csv.reader(io.StringIO(run.out))
    return header, np.array(rows, dtype=float)


def test_a_file_of_points_at_full_precision_and_in_order(command, folder, heat):
    (folder / "points.csv").write_text("label,t,x\nb,0.3,0.9\na,0.1,0.2\n")
    header, rows = table(command("eval", heat, "-alpha*u_x", "--at", "points.csv", "u", "u", "x", "[u, u_t]"))
    assert header == ["x", "t", "(-alpha*u_x)", "u", "u", "x", "[u, u_t][1]", "[u, u_t][2]"]
    assert rows[:, :2].tolist() == [[0.9, 0.3], [0.2, 0.1]]
    assert rows[:, 2].tolist() == pinnc.load(heat)["-alpha*u_x"](x=rows[:, 0], t=rows[:, 1]).tolist()


def test_one_point(command, heat):
    header, rows = table(command("eval", heat, "--at", "t=0, x=min(1, alpha)"))
    assert header == ["x", "t", "u"]
    assert rows.tolist() == [[0.4, 0, pytest.approx(np.sin(0.4 * np.pi))]]


def test_a_value_that_needs_no_point(command, heat):
    assert table(command("eval", heat, "u(0.5, 0)"))[1] == pytest.approx(np.ones((1, 1)))


def test_grids(command, heat):
    assert table(command("eval", heat, "--grid", 2))[1][:, :2].tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert table(command("eval", heat, "--grid", 3, "--at", "x=0.5"))[1][:, :2].tolist() == [
        [0.5, t] for t in (0, 0.5, 1)
    ]


def test_a_grid_leaves_out_what_misses_the_shape(command):
    command("solve", "-", "-o", "disk.pinn", stdin="domain (x, y) in disk([0, 0], 1)\nlap(u) = -4\nu = 0 on boundary")
    _, rows = table(command("eval", "disk.pinn", "--grid", 3))
    assert rows == pytest.approx(np.array([[-1, 0, 0], [0, -1, 0], [0, 0, 1], [0, 1, 0], [1, 0, 0]]), abs=1e-4)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "no points"),
        (["--at", "points.csv"], "points.csv, row 3"),
        (["--at", "absent.csv"], "cannot read"),
        (["--at", "points.csv", "--grid", "3"], "one or the other"),
        (["--at", "x=2,t=0"], "outside"),
        (["--at", "x=0.5"], "for t"),
        (["--at", "x=t,t=0"], "x cannot be t"),
        (["--at", "x=0,x=1,t=0"], "twice"),
        (["--at", "x=,t=0"], "NAME=VALUE"),
        (["--at", "y=0", "--grid", "3"], "not a coordinate"),
        (["--grid", "0"], "from 2 up"),
        (["--grid", "1000000"], "limit"),
        (["v", "--grid", "3"], "v"),
    ],
)
def test_bad_input_prints_no_values(command, folder, heat, words, message):
    (folder / "points.csv").write_text("x,t\n0.5,0\n1.5,0\n")
    run = command("eval", heat, *words)
    assert (run.status, run.out) == (2, "")
    assert message in run.err


def test_points_from_standard_input(command, heat):
    status, out, _ = command("eval", heat, "x*t", "--at", "-", stdin="t;x\n0,5;0,25\n")
    assert (status, out) == (0, "x,t,x*t\n0.25,0.5,0.125\n")
