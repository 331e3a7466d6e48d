"""No output replaces an input, wherever the solution has been moved to."""

import pytest

import pinnc

FIT = """
domain t in [0, 2]; unknown k; table f(t) = "load.csv"
y' = f(t) - k*y; y(0) = 1; data "obs.csv" with y = "level"
"""
FILES = {"obs.csv": "t,level\n0.5,0.81\n1,0.72\n2,0.66\n", "load.csv": "t;f\n0;0,25\n2;0,75\n"}


@pytest.fixture(scope="module")
def saved(known, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    known(FIT, {"y": "exp(-k*t)"}, data={name: folder / name for name in FILES}, scalars={"k": 1.0}).save(
        folder / "fit.pinn"
    )
    return pinnc.load(folder / "fit.pinn")


@pytest.mark.parametrize(
    ("name", "text", "expressions"),
    [
        ("obs.csv", FILES["obs.csv"], ()),
        ("OBS.CSV", "t,level\n1,5\n", ()),
        ("renamed.csv", FILES["obs.csv"] + "1.5,0.7\n", ()),
        ("load.csv", FILES["load.csv"], ("f",)),
        ("load.csv", "t,f\n0,8\n2,9\n", ()),
    ],
)
def test_export_spares_data_and_tables(saved, tmp_path, name, text, expressions):
    (tmp_path / name).write_text(text)
    with pytest.raises(pinnc.OptionError, match="the problem's own"):
        saved.export(tmp_path / name, *expressions)
    assert (tmp_path / name).read_text() == text


@pytest.mark.parametrize(("name", "text"), [*FILES.items(), ("fit.pde", FIT)])
def test_saving_and_checkpoints_spare_inputs(saved, tmp_path, name, text):
    (path := tmp_path / name).write_text(text)
    with pytest.raises(pinnc.OptionError, match="would be overwritten"):
        saved.save(path)
    with pytest.raises(pinnc.OptionError, match="would be overwritten"):
        pinnc.solve(saved.problem, checkpoint=path, callback=pytest.fail)
    assert path.read_text() == text


def test_an_earlier_solution_is_replaced(saved, tmp_path):
    for _ in range(2):
        saved.save(tmp_path / "fit.pinn")
    assert pinnc.load(tmp_path / "fit.pinn").unknowns == saved.unknowns


def test_an_earlier_export_is_replaced(saved, tmp_path):
    for grid in (3, 5):
        saved.export(tmp_path / "out.csv", "y", "f", grid=grid)
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 6


@pytest.mark.parametrize("name", ["fit.npz", "fit.png"])
def test_a_solution_under_another_extension_is_spared(saved, tmp_path, name):
    saved.save(path := tmp_path / name)
    with pytest.raises(pinnc.OptionError, match="a saved solution"):
        saved.export(path) if name.endswith("npz") else saved.plot(path=path)
    assert pinnc.load(path).unknowns == saved.unknowns


def test_a_link_to_the_problem_is_spared(saved, tmp_path):
    (tmp_path / "fit.pde").write_text(FIT)
    (tmp_path / "fit.svg").symlink_to("fit.pde")
    with pytest.raises(pinnc.OptionError, match="the text of a problem"):
        saved.problem.plot(path=tmp_path / "fit.svg")
    assert (tmp_path / "fit.pde").read_text() == FIT


def test_a_way_round_through_a_missing_folder_spares_them_too(saved, tmp_path):
    (tmp_path / "obs.csv").write_text(FILES["obs.csv"])
    with pytest.raises(pinnc.OptionError, match="the problem's own"):
        saved.export(tmp_path / "missing" / ".." / "obs.csv")
