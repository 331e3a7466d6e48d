import pickle
from dataclasses import replace

import pytest
import sympy as sp

import pinnc
from pinnc import solving
from pinnc.training.driver import train

DECAY = "domain t in [0, 2]\nlet k = 1\ny' = -k*y\ny(0) = 1"
BRATU = "domain x in [0, 1]\ny'' = -exp(y)\ny = 0 on boundary"


def test_every_public_name_exists():
    assert all(getattr(pinnc, name) is not None for name in dir(pinnc))
    assert not hasattr(pinnc, "absent")


def test_text_files_and_sympy_give_one_problem(folder):
    t, y = sp.Symbol("t"), sp.Function("y")
    problem = pinnc.Problem([sp.Eq(y(t).diff(t), -y(t)), sp.Eq(y(0), 1)], domain={t: (0, 2)})
    (folder / "marked.pde").write_text(DECAY, encoding="utf-8-sig")
    assert len({problem, pinnc.parse(DECAY), pinnc.read("marked.pde"), pinnc.parse(str(problem))}) == 1
    assert problem != pinnc.parse(DECAY, let={"k": 2})


def test_solve_takes_a_path_and_lets(folder):
    solution = pinnc.solve(folder / "decay.pde", let={"k": 2}, tol=None)
    assert solution.converged and solution.history and solution.true_error < 1e-5
    assert solution["k"]() == 2


def test_not_converged_carries_the_solution():
    with pytest.raises(pinnc.NotConverged) as caught:
        pinnc.solve(BRATU, tol=1e-14, callback=lambda progress: True)
    assert not caught.value.solution.converged
    assert caught.value.solution["y"](x=0) == pytest.approx(0)
    assert caught.value.cause in str(caught.value.solution)


def test_a_solution_can_go_to_another_process():
    solution = pinnc.solve(DECAY)
    assert solution["y'"](t=1) == pickle.loads(pickle.dumps(solution))["y'"](t=1)


def test_checkpoints_never_replace_the_output(folder, monkeypatch):
    monkeypatch.setattr(solving, "CHECKPOINT_SECONDS", 0)
    (folder / "y.pinn").write_bytes(b"good")

    def killed(system, options, observe, start):
        result = train(system, options)
        observe(result.history[0], lambda: None)
        observe(result.history[-1], lambda: replace(result, converged=False))
        raise MemoryError

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr("pinnc.training.driver.train", killed)
        pinnc.solve(BRATU, checkpoint="y.pinn")
    assert (folder / "y.pinn").read_bytes() == b"good"
    assert not pinnc.load("y.partial.pinn").converged
    pinnc.solve(BRATU, checkpoint="y.pinn", resume="y.partial.pinn")
    assert pinnc.load("y.pinn").converged and not (folder / "y.partial.pinn").exists()


def test_the_bar_shows_only_where_someone_watches(capsys, monkeypatch):
    pinnc.solve(DECAY)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    pinnc.solve(DECAY)
    out, err = capsys.readouterr()
    assert not out and "compiling" in err


@pytest.mark.parametrize(
    ("problem", "options", "message"),
    [
        (DECAY, {"time_limt": 1}, "time_limit"),
        (DECAY, {"resume": 3}, "resume cannot be"),
        (DECAY, {"checkpoint": "absent/y.pinn"}, "cannot write"),
        ("decay.pde", {}, "pathlib.Path"),
        (None, {}, "expected a problem"),
    ],
)
def test_bad_calls(folder, problem, options, message):
    with pytest.raises(pinnc.PinncError, match=message):
        pinnc.solve(problem, **options)
