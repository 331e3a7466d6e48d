import json
import math
from dataclasses import fields

import pytest

import pinnc
from pinnc.cli.arguments import parse_arguments
from pinnc.training.options import Options


def strict_json(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def test_a_solve_reports_and_saves(command, folder):
    run = command("solve", "heat.pde", "--tol", "1e-4", "-o", "heat.pinn")
    assert (run.status, run.err) == (0, "")
    for words in ("Converged", "true", "initial condition on t = 0", "boundary condition (Dirichlet)"):
        assert words in run.out
    assert sorted(each.name for each in folder.iterdir()) == ["decay.pde", "heat.pde", "heat.pinn"]
    assert pinnc.load("heat.pinn").true_error < 1e-3


def test_json_from_standard_input_with_a_let_replaced(command, folder):
    run = command("solve", "-", "--json", "--set", "k=1/2", "-o", "y.pinn", stdin=(folder / "decay.pde").read_text())
    report = strict_json(run.out)
    assert (run.status, report["converged"], report["unknowns"]) == (0, True, {})
    assert report["error_estimate"] < 1e-6 and report["true_error"] < 1e-5 and report["seconds"] > 0
    assert pinnc.load("y.pinn")["y"](t=2) == pytest.approx(math.exp(-1), rel=1e-5)


def test_a_failure_still_delivers(command):
    run = command("solve", "heat.pde", "--tol", "1e-15", "--steps", "1", "--json", "-o", "heat.pinn")
    assert run.status == 1 and "not converge" in run.err
    assert strict_json(run.out)["converged"] is False
    assert not pinnc.load("heat.pinn").converged


def test_a_fit_reports_its_unknowns(command, folder):
    (folder / "obs.csv").write_text("t,y\n0.5,0.61\n1,0.36\n1.5,0.23\n2,0.13\n")
    (folder / "fit.pde").write_text('domain t in [0, 2]\nunknown k\ndata "obs.csv" noise 0.01\ny\' = -k*y\ny(0) = 1')
    k = strict_json(command("solve", "fit.pde", "--json", "-o", "fit.pinn").out)["unknowns"]["k"]
    assert k["value"] == pytest.approx(1, abs=0.02) and k["stderr"] == pytest.approx(0.0155, rel=0.1)
    assert "stated noise 0.01" in pinnc.load("fit.pinn").report()
    header, row = command("eval", "fit.pinn", "k", "--stderr").out.split()
    assert header == "k,stderr(k)"
    assert [*map(float, row.split(","))] == pytest.approx([k["value"], k["stderr"]], rel=0.01)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent.pde"], "cannot read absent.pde"),
        (["."], "cannot read"),
        (["-"], "<stdin>:2:"),
        (["heat.pde", "--tol", "-1"], "tol cannot be"),
        (["heat.pde", "--tol", "nan"], "tol cannot be"),
        (["heat.pde", "--optimizer", "sgd"], "invalid choice"),
        (["heat.pde", "--set", "alpha"], "NAME=VALUE"),
        (["heat.pde", "--set", "alpah=1"], "alpha"),
        (["heat.pde", "--device", "abacus"], "abacus"),
        (["heat.pde", "--resume", "heat.pde"], "not a saved solution"),
        (["heat.pde", "--plot", "absent/u.png"], "cannot write"),
        (["heat.pde", "--plot", "u.doc"], "doc"),
        (["heat.pde", "-o", "absent/u.pinn"], "cannot write"),
        (["heat.pde", "-o", "heat.pde"], "overwritten"),
    ],
)
def test_bad_input_writes_nothing(command, folder, words, message):
    before = {each: each.read_bytes() for each in folder.iterdir()}
    run = command("solve", "--json", "-o", "out.pinn", *words, stdin="domain x in [0, 1]\nu' = 2x")
    assert (run.status, run.out) == (2, "")
    assert message in run.err
    assert {each: each.read_bytes() for each in folder.iterdir()} == before


def test_resume_in_place(command, folder, heat):
    (folder / "heat.pinn").write_bytes(heat.read_bytes())
    assert command("solve", "heat.pde", "--resume", "heat.pinn", "-o", "heat.pinn", "--tol", "1e-7").status == 0
    assert pinnc.load("heat.pinn").error_estimate <= 1e-7


def test_every_option_has_a_flag():
    assert {each.name for each in fields(Options)} - {*vars(parse_arguments(["solve", "-"]))} == {"callback"}


def test_explain(command):
    text = "domain x in [0, 1], t in [0, 1]\nu_t = u_xx\nu(x, 0) = x*(1 - x)\nu(0, t) = 0\nsoft u(1, t) = 0"
    run = command("explain", "-", stdin=text)
    assert run.status == 0 and run.out.strip() == pinnc.parse(text).explain()
    assert "u(x, t) = " in run.out and "Scales" in run.out
    verdicts = [line for line in run.out.splitlines() if " hard: " in line or " soft: " in line]
    assert [("line 4" in line, "hard" in line) for line in verdicts[1:]] == [(True, True), (False, False)]


def test_verify(command, folder):
    run = command("verify", "heat.pde", "--solution", "u=exp(-t)*cos(3*x)", "--json")
    assert run.status == 0 and strict_json(run.out)["passed"]
    assert command("verify", "decay.pde", "--set", "k=2").status == 0
    assert command("verify", "-", stdin=(folder / "decay.pde").read_text().replace("exp(-k", "exp(k")).status == 1


def test_plot_and_export(command, folder, heat):
    assert command("plot", heat, "-u_x", "-o", "u.png").status == command("export", heat, "u.csv").status == 0
    assert (folder / "u.png").read_bytes().startswith(b"\x89PNG")
    assert (folder / "u.csv").read_text().startswith("x,t,u")
    assert command("export", heat, "u.doc").status == 2


def test_an_exact_line_that_cannot_be_evaluated_is_named(command):
    run = command("solve", "-", stdin="domain x in [0, 1]\nu'' = 0\nu = x on boundary\nexact u = dn(x)")
    assert run.status == 0
    assert "could not be measured from line 4" in run.out


def test_a_domain_that_is_too_fine_is_blamed_on_its_own_line(command):
    text = "domain x in [0, 1], y in [0, 1] where sin(300*x)*sin(300*y) < 0.5\nlap(u) = 1\nu = 0 on boundary"
    run = command("solve", "-", stdin=text)
    assert run.status == 2
    assert ":1:1: An inequality has a boundary too fine" in run.err
