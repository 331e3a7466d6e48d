import io
from typing import NamedTuple

import pytest

import pinnc
from pinnc import cli

HEAT = """\
domain x in [0, 1], t in [0, 1]
let alpha = 0.4
u_t = alpha*u_xx
u(x, 0) = sin(pi*x)
u = 0 on boundary
exact u = exp(-alpha*pi^2*t)*sin(pi*x)
"""
DECAY = "domain t in [0, 2]\nlet k = 1\ny' = -k*y\ny(0) = 1\nexact y = exp(-k*t)\n"


class Run(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with two problems in it."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "heat.pde").write_text(HEAT)
    (tmp_path / "decay.pde").write_text(DECAY)
    return tmp_path


@pytest.fixture
def command(folder, capsys, monkeypatch):
    def run(*words, stdin=""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        return Run(cli.run([str(word) for word in words]), *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def heat(tmp_path_factory):
    """The path of a saved solution."""
    path = tmp_path_factory.mktemp("solved") / "heat.pinn"
    pinnc.solve(HEAT, tol=1e-5).save(path)
    return path
