from pathlib import Path

import pytest

import pinnc

TUTORIAL = Path(__file__).parents[2] / "examples" / "tutorial.ipynb"


def test_a_problem_is_typeset_with_its_trial_function():
    html = pinnc.parse("domain x in [0, 1]; u'' = (1 if x < 0.5 else 0); u = 0 on boundary")._repr_html_()
    assert r"{u}_{x x}" in html
    assert r"\partial\Omega" in html
    assert "u(x) = " in html.partition("Trial function")[2]


def test_a_problem_that_cannot_be_solved_is_still_shown():
    html = pinnc.parse("domain x in [0, 1]; u'' = 1; u = 0 on boundary; u(1) = 2")._repr_html_()
    assert r"\begin{aligned}" in html
    assert "cannot be solved" in html


def test_what_the_user_wrote_stays_text(untrained):
    name = "<script>.csv"
    text = f'domain t in [0, 1]; unknown k; u\' = k; u(0) = 0; data "{name}"'
    solution = untrained(text, data={name: {"t": [0.5, 1], "u": [1, 2]}})
    for html in (solution._repr_html_(), solution.problem._repr_html_()):
        assert "&lt;script&gt;.csv" in html
        assert "<script" not in html


def test_the_tutorial_runs(tmp_path):
    nbformat, nbclient = pytest.importorskip("nbformat"), pytest.importorskip("nbclient")
    notebook = nbformat.read(TUTORIAL, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    shown = [output.get("data", {}) for output in outputs]
    plots = sum(cell.source.count(".plot(") for cell in notebook.cells if cell.cell_type == "code")
    assert sum("image/png" in each for each in shown) == plots
    assert any("Converged" in each.get("text/html", "") for each in shown)
    assert any("compiling" in output.get("text", "") for output in outputs)  # the progress bar
