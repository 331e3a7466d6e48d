"""A saved solution holds no path of the machine that made it."""

import json
import os
import zipfile
from pathlib import Path

import pytest
import sympy as sp

import pinnc

OLD = Path(__file__).parent / "saved" / "format1" / "fit_of_constants.pinn"
DECAY = "domain t in [0, 1]; unknown k ~ 1; y' = -k*y; y(0) = 1"
OBSERVED = {"t": [0.5, 1], "y": [0.61, 0.37], "y'": [-0.6, -0.37], "remark": [0, 0]}


def saved(solution, folder):
    solution.save(folder / "saved.pinn")
    assert b"secret" not in (folder / "saved.pinn").read_bytes()
    return pinnc.load(folder / "saved.pinn")


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "secret  place"
    folder.mkdir()
    (folder / "obs.csv").write_text("t,y\n0.5,0.61\n1,0.37\n")
    (folder / "f.csv").write_text("t,f\ns,1/s\n0,0\n1,0\n")  # a note names a file that has units
    return folder


def test_a_problem_in_a_file(folder):
    (folder / "decay.pde").write_text(
        f"""domain t in [0, 1]; unknown k ~ 1
        data "{folder / "obs.csv"}" noise 0.01; y' = f - k*y; table f(t) = "{folder / "f.csv"}"
        y(0) = 1  # as in {folder}"""
    )
    solution = pinnc.solve(folder / "decay.pde", tol=1e-3)
    loaded = saved(solution, folder)
    assert [(each.source.file, each.source.line) for each in loaded.system.equations] == [
        ("decay.pde", n) for n in (2, 3)
    ]
    assert loaded.report().split() == solution.report().replace(f"{folder}{os.sep}", "").split()
    assert any(note.startswith("f.csv: ") for note in loaded.system.notes)
    assert "secret" in solution.report()  # saving changes nothing in memory


def test_a_problem_from_sympy(folder):
    t, k, y, f = *sp.symbols("t k"), *sp.symbols("y f", cls=sp.Function)
    problem = pinnc.Problem(
        [y(t).diff(t) + k * y(t) - f(t), y(0) - 1],
        domain={t: (0, 1)},
        unknowns=[k],
        data=[pinnc.Data(folder / "obs.csv", noise=0.01)],
        tables=[pinnc.Table(f(t), folder / "f.csv")],
    )
    assert [each.file for each in saved(pinnc.solve(problem, tol=1e-3), folder).result.misfits] == ["obs.csv"]


@pytest.mark.parametrize(
    "path",
    [
        "/home/secret/obs.csv",
        "//secret/obs.csv",
        "~secret/obs.csv",
        "../secret/obs.csv",
        "runs/../../secret/obs.csv",
        "C:\\Users\\secret\\obs.csv",
        "c:/secret/obs.csv",
        "D:obs.csv",
        "\\\\secret\\share\\obs.csv",
        "\\\\?\\C:\\secret\\obs.csv",
        "..\\secret\\obs.csv",
    ],
)
def test_each_spelling_of_a_path(known, tmp_path, path):
    solution = known(
        f'{DECAY}; data "{path}"', {"y": "1"}, data={path: OBSERVED}, scalars={"k": 1.0}, cause=f"in {path}"
    )
    loaded = saved(solution, tmp_path)
    assert [each.file for each in loaded.system.data] == ["obs.csv", "obs.csv"]
    assert loaded.system.notes[0].startswith("obs.csv: ") and loaded.result.cause == "in obs.csv"


def test_files_stay_apart_and_those_below_the_problem_keep_their_folders(known, tmp_path):
    files = dict.fromkeys(["/secret/a/y.csv", "/secret/b/y.csv", "runs/y.csv", "/y.csv"], {"t": [1], "y": [0.4]})  # noqa: RUF024
    text = DECAY + "".join(f'; data "{file}"' for file in files)
    loaded = saved(known(text, {"y": "1"}, data=files, scalars={"k": 1.0}), tmp_path)
    names = ["y.csv", "y.csv #2", "runs/y.csv", "y.csv #3"]
    assert [each.file for each in loaded.system.data] == names
    assert [note.partition(":")[0] for note in loaded.system.notes] == names


def test_an_older_file_with_paths_opens_and_is_saved_without_them(tmp_path):
    with zipfile.ZipFile(OLD) as old, zipfile.ZipFile(tmp_path / "old.pinn", "w") as changed:
        for name in old.namelist():
            content = old.read(name)
            for file in (b"run 1.csv", b"fit_of_constants.pde") if name == "solution.json" else ():
                content = content.replace(file, json.dumps("C:\\secret\\").strip('"').encode() + file)
            changed.writestr(name, content)
    solution = pinnc.load(tmp_path / "old.pinn")
    assert "C:\\secret\\run 1.csv" in solution.report()
    assert saved(solution, tmp_path).report() == pinnc.load(OLD).report()
