"""Runs that several processes share, and runs that they must not."""

import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

import pinnc
from pinnc import cli

HEAT = "domain x in [0, 1], t in [0, 1]; u_t = 0.3*u_xx; u(x, 0) = sin(pi*x); u = 0 on boundary"
DECAY = "domain t in [0, 2]; y' = -y; y(0) = 1"
RUNS = {"sines": {}, "perceptron": {"width": 6, "steps": 6}, "adam": {"optimizer": "adam", "steps": 6}}
PROGRAM = f"""
import math, os, pinnc, pytest
from pinnc import deadline

rank = int(os.environ["RANK"])
for name, options in {RUNS!r}.items():
    try:
        pinnc.solve({HEAT!r}, tol=1e-7, shared=True, checkpoint=f"{{name}}{{rank}}.pinn", **options)
    except pinnc.NotConverged:
        pass

own = f"domain t in [0, 1]; y' = -{{rank + 1}}*y; y(0) = 1"
assert pinnc.solve(own, checkpoint=f"own{{rank}}.pinn")["y"](t=1) == pytest.approx(math.exp(-rank - 1), abs=1e-6)
with pytest.raises(pinnc.OptionError, match="different problems"):
    pinnc.solve(own, shared=True)


def late(progress):  # the clock of one process alone runs out
    if rank and progress.step == 4:
        deadline.perf_counter = lambda: math.inf


with pytest.raises(pinnc.NotConverged, match="time limit"):
    pinnc.solve({HEAT!r}, tol=1e-12, width=6, shared=True, callback=late)
"""


def torchrun(folder, *words):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launcher = ["-m", "torch.distributed.run", "--master-addr=127.0.0.1", f"--master-port={port}", "--nproc-per-node=2"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    command = [sys.executable, *launcher, *words]
    return subprocess.run(command, cwd=folder, env=environment, check=True, timeout=300, stdout=-1, text=True).stdout


def test_two_processes_take_the_steps_of_one_when_asked_and_else_work_alone(tmp_path):
    (tmp_path / "run.py").write_text(PROGRAM)
    torchrun(tmp_path, "run.py")
    assert [path.name for path in tmp_path.glob("*1.pinn")] == ["own1.pinn"]
    for name, options in RUNS.items():
        try:
            alone = pinnc.solve(HEAT, tol=1e-7, **options)
        except pinnc.NotConverged as failure:
            alone = failure.solution
        shared = pinnc.load(tmp_path / f"{name}0.pinn")
        assert [p.loss for p in shared.history] == pytest.approx([p.loss for p in alone.history], rel=1e-3)
        points = {"x": np.linspace(0, 1, 9), "t": 0.4}
        assert shared["u"](**points) == pytest.approx(alone["u"](**points), abs=1e-8)


def test_the_command_shares_under_torchrun_and_reports_once(tmp_path):
    (tmp_path / "decay.pde").write_text(DECAY)
    assert json.loads(torchrun(tmp_path, "-m", "pinnc", "solve", "decay.pde", "--json", "-o", "y.pinn"))["converged"]
    assert pinnc.load(tmp_path / "y.pinn")["y"](t=1) == pytest.approx(np.exp(-1), abs=1e-6)


@pytest.mark.parametrize(
    "variables",
    [{"RANK": "1"}, {"WORLD_SIZE": "2"}, {"RANK": "1", "WORLD_SIZE": "2", "TORCHELASTIC_RUN_ID": "inherited"}],
)
def test_the_variables_of_a_launcher_do_not_ask_for_sharing(variables, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "getsid", lambda _: os.getppid())
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    (tmp_path / "decay.pde").write_text(DECAY)
    assert cli.run(["solve", "decay.pde", "-o", "command.pinn"]) == 0
    assert "Converged" in capsys.readouterr().out
    pinnc.solve(DECAY, checkpoint="python.pinn")
    assert sorted(path.stem for path in tmp_path.glob("*.pinn")) == ["command", "python"]


def test_sharing_with_nobody_is_refused(monkeypatch):
    monkeypatch.delenv("RANK", raising=False)
    with pytest.raises(pinnc.OptionError, match="no processes to share"):
        pinnc.solve(DECAY, shared=True)
