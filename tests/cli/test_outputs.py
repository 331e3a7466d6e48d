import pickle

import numpy as np
import pytest
from PIL import Image

import pinnc


def test_plot_and_export(command, folder, heat):
    assert command("plot", heat, "-u_x", "--at", "t=1/2", "--show", "all", "-o", "u.png") == (0, "", "")
    with Image.open(folder / "u.png") as picture:
        assert picture.format == "PNG"
    assert command("export", heat, "u.csv", "-u", "--at", "t=0", "--grid", 3) == (0, "", "")
    rows = np.loadtxt(folder / "u.csv", delimiter=",", skiprows=1)
    np.testing.assert_allclose(rows, [[0, 0, 0], [0.5, 0, -1], [1, 0, 0]], atol=1e-12)


def test_a_bad_format_is_found_before_training(command, folder):
    status, out, err = command("solve", "decay.pde", "-o", "y.pinn", "--plot", "y.doc")
    assert (status, out, ".png" in err, list(folder.glob("y.*"))) == (2, "", True, [])


def test_values_that_are_not_finite_are_spelled_out(command, heat):
    out = command("eval", heat, "1/x", "sqrt(x - 1)", "--at", "t=0", "--grid", 2).out
    assert out.splitlines()[1:] == ["0.0,0.0,inf,nan", "1.0,0.0,1.0,0.0"]


def test_a_failure_survives_pickling(heat):
    error = pickle.loads(pickle.dumps(pinnc.NotConverged("it stalled", "Wait.", pinnc.load(heat))))
    assert (type(error), str(error)) == (pinnc.NotConverged, "it stalled\nWait.")
    assert error.solution["u"](x=0.5, t=0) == pytest.approx(1)


@pytest.mark.parametrize("name", ["obs.csv", "f.csv", "fit.pde"])
def test_solve_spares_its_inputs(command, folder, name):
    text = 'domain t in [0, 1]; unknown k; table f(t) = "f.csv"; y_t = k*f(t); y(0) = 0; data "obs.csv"'
    files = {"fit.pde": text, "obs.csv": "t,y\n1,2\n", "f.csv": "t,f\n0,1\n1,1\n"}
    for each, content in files.items():
        (folder / each).write_text(content)
    status, _, err = command("solve", "-", "-o", name, stdin=text)
    assert (status, "would be overwritten" in err, (folder / name).read_text()) == (2, True, files[name])
