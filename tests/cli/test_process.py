import os
import subprocess
import sys

import pytest

PINNC = [sys.executable, "-m", "pinnc"]


@pytest.mark.parametrize(
    ("words", "status", "unwanted"),
    [(["--help"], 0, "numpy"), (["solve", "--help"], 0, "numpy"), (["solve", "-"], 2, "torch")],
)
def test_help_and_syntax_errors_come_without_heavy_imports(words, status, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "pinnc", *words]
    run = subprocess.run(command, input="u' = 2x", capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert run.returncode == status and "Traceback" not in run.stderr
    assert "argparse" in imported and unwanted not in imported


def test_a_closed_pipe_ends_quietly(heat):
    with subprocess.Popen([*PINNC, "eval", heat, "--grid", "300"], stdout=-1, stderr=-1, text=True) as process:
        assert process.stdout.readline() == "x,t,u\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 141)


def test_redirected_output_is_utf_8_whatever_the_code_page():
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    run = subprocess.run([*PINNC, "solve", "-"], input="θ' = 2θ".encode(), capture_output=True, env=environment)
    assert "θ' = 2θ" in run.stderr.decode()
