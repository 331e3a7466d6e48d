import re

import numpy as np
import pytest
import torch

import pinnc
from pinnc.compiler.probe import pooled, sample
from pinnc.geometry.domain import Boundary, Place
from pinnc.geometry.patches import patches
from pinnc.solution.accuracy import even_points
from pinnc.solution.cells import cells_of

X = np.linspace(-1, 1, 41)


def run(solution, path, *columns):
    solution.export(path)
    assert not re.search(
        rb'File \\?"|site-packages|frozen\.py', path.read_bytes()
    )  # a trace has the paths of this machine
    if path.suffix == ".pt2":
        outputs = torch.export.load(path).module()(*map(torch.tensor, columns))
        return {name: values.numpy() for name, values in outputs.items()}
    import onnxruntime

    session = onnxruntime.InferenceSession(path)
    outputs = session.run(None, dict(zip(solution.coordinates, columns)))
    return {each.name: values for each, values in zip(session.get_outputs(), outputs)}


@pytest.fixture(params=["pt2", "onnx"])
def path(request, tmp_path):
    if request.param == "onnx":
        pytest.importorskip("onnxscript")
    return tmp_path / f"model.{request.param}"


def test_a_trained_model_keeps_its_conditions(path):
    solution = pinnc.solve("domain x in [-1, 1]; u'' = -exp(x); u(-1) = 2; u'(1) + u(1) = 0", tol=1e-5)
    found = run(solution, path, X)["u"]
    np.testing.assert_allclose(found, solution["u"](x=X), atol=1e-10)
    assert found[0] == pytest.approx(2, abs=1e-14)


def test_a_perceptron_with_traces_of_its_derivative(untrained, path):
    solution = untrained("domain x in [-1, 1]; u'' = u; u'(-1) = 1; u'(1) = 0")
    np.testing.assert_allclose(run(solution, path, X)["u"], solution["u"](x=X), atol=1e-12)


def test_windows_complex_fields_tables_and_integrals(known, path):
    text = 'domain x in [0, 1], t in [-1, 1]; complex field h; table f(t) = "f"; h_t = f(t)'
    table = {"f": {"t": [-1, -0.3, 0.1, 0.2, 1], "f": [0, 2, 1, 3, 0]}}
    pieces = {"h": "f(t) + 1j*x"}, {"h": "t*integral(x^2)"}, {"h": "1j*log(t)"}
    solution = known(text, *pieces, data=table, axis="t", joints=(0.25, 0.5))
    found = run(solution, path, X**2, X)
    np.testing.assert_allclose(found["re(h)"] + 1j * found["im(h)"], solution["h"](x=X**2, t=X), atol=1e-14)


def test_functions_keep_double_precision(known, path):
    formulas = ["cos(3*x) + tan(x)", "sinh(x) + cosh(x)*sech(2*x)", "asin(x) + 2*acos(x)", "atan(9*x)"]
    formulas += ["atan2(x, 0.3 - 2*x^2)", "erfc(7*x) + erf(x)/3", "(x + 1)^(2/3)"]
    fields = {f"u{i}": formula for i, formula in enumerate(formulas)}
    solution = known("domain x in [-1, 1];" + ";".join(f"{name}' = 0" for name in fields), fields)
    for name, found in run(solution, path, X).items():
        np.testing.assert_allclose(found, solution[name](x=X), rtol=0, atol=1e-13, err_msg=fields[name])


def test_a_torch_model_takes_one_point_and_autograd(known, tmp_path):
    known("domain x in [-1, 1]; u' = 0", {"u": "sqrt(x) if x > 0 else x^2"}).export(tmp_path / "u.pt2")
    x = torch.tensor([-0.5], dtype=torch.float64, requires_grad=True)
    torch.export.load(tmp_path / "u.pt2").module()(x)["u"].backward()
    assert x.grad.tolist() == [-1]


def test_a_bessel_function_is_refused_by_name(known, path):
    with pytest.raises(pinnc.Unsupported, match="besselj"):
        known("domain x in [0, 1]; u' = 0", {"u": "besselj(0, x)"}).export(path)
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize(("name", "extension"), [("blob", "pt2"), ("block", "pt2"), ("wedge", "onnx")])
def test_cells_keep_their_values_at_walls_and_corners(on_cells, tmp_path, name, extension):
    if extension == "onnx":
        pytest.importorskip("onnxscript")
    solution = on_cells(name)
    points = telling_points(solution)
    found = run(solution, tmp_path / f"model.{extension}", *points.values())["u"]
    np.testing.assert_allclose(found, solution["u"](**points), rtol=0, atol=1e-13)


def test_cells_have_their_derivatives_and_their_conditions(on_cells, tmp_path):
    solution = on_cells("bend")
    solution.export(tmp_path / "u.pt2")
    model, points = torch.export.load(tmp_path / "u.pt2").module(), telling_points(solution)
    x, y = (torch.tensor(column, requires_grad=True) for column in points.values())
    [u_x] = torch.autograd.grad(model(x, y)["u"].sum(), x, create_graph=True)
    [u_xy] = torch.autograd.grad(u_x.sum(), y)
    np.testing.assert_allclose([u_x.detach(), u_xy], solution["[u_x, u_xy]"](**points), rtol=1e-9, atol=1e-9)
    assert abs(model(*torch.zeros(2, 1, dtype=torch.float64))["u"].item()) < 1e-13  # at the inner corner


def telling_points(solution):
    """Inside, on the boundary, and at the corners of the boxes."""
    domain, cells = solution.domain, cells_of(solution.result.solution)
    sides = (sample(patch, 16) for patch in patches(domain, Place((Boundary(),))))
    points = pooled([even_points(domain, 64), *sides, dict(zip(domain.names, np.vstack(cells.bounds).T))])
    return {name: points[name][domain.contains(points)] for name in domain.names}
