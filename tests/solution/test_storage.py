import io
import json
import random
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import sympy as sp

import pinnc
from pinnc import limits
from pinnc.files.sheet import Sheet
from pinnc.solution.accuracy import even_points
from pinnc.training.options import Progress
from pinnc.training.result import Estimate, Misfit

FORCED = """
domain t in [0, 1]
table f(t) = "f.csv" smooth
unknown k ~ 1 in [0, inf]
data "obs.csv" noise 0.1
u' = f - k*u
u(0) = 1
"""
FILES = {"f.csv": {"t": [0, 0.2, 0.5, 1], "f": [1, 2, 0, 3]}, "obs.csv": {"t": [0.1, 0.7], "u": [1 / 3, 0.4]}}
PLATE = """
shape hole = disk([0, 0], 0.3)
domain (x, y) in rectangle([-1, 1], [-1, 1]) - hole
let speed = sqrt(dot(grad(u), grad(u)))
lap(u) = 0
u = besselj(0, x) on boundary except hole
dn(u) = 0 on hole
"""


def reloaded(solution, folder):
    solution.save(folder / "saved.pinn")
    return pinnc.load(folder / "saved.pinn")


def assert_same(first, second, *expressions):
    assert first.problem == second.problem
    points = even_points(first.window, 50)
    for text in expressions:
        assert np.array_equal(first[text](**points), second[text](**points))
        assert np.array_equal(first.stderr(text)(**points), second.stderr(text)(**points))


@pytest.mark.parametrize(("text", "data", "extra"), [(FORCED, FILES, "u' + k*f"), (PLATE, None, "speed")])
def test_values_come_back_bit_for_bit(untrained, tmp_path, text, data, extra):
    solution = untrained(text, data)
    loaded = reloaded(solution, tmp_path)
    assert_same(solution, loaded, "u", extra)
    assert loaded.report() == solution.report()


def test_a_trained_solution_comes_back(tmp_path):
    solution = pinnc.solve("domain t in [0, 1]\nu' = -u\nu(0) = 1", tol=1e-4)
    loaded = reloaded(solution, tmp_path)
    assert_same(solution, loaded, "u", "u''")
    assert loaded.history == solution.history


def test_pieces_tables_integrals_and_plain_data_come_back(known, tmp_path):
    plain = {
        "errors": {"u": np.inf},
        "history": (Progress(1, 0.5, np.inf, 3, "start", None, {"k": 1.0}),),
        "unknowns": {"k": Estimate(2.0, 0.25)},
        "correlations": ((1.0,),),
        "misfits": (Misfit("obs.csv", "u", 2, 0.1, 0.1, True),),
    }
    pieces = {"u": "k*f"}, {"u": "integral(f(s)*k, s, 0, t) if t < 0.9 else 0"}
    solution = known(FORCED, *pieces, data=FILES, scalars={"k": 2.0}, spread=[[0.25]], axis="t", joints=(0.5,), **plain)
    loaded = reloaded(solution, tmp_path)
    assert_same(solution, loaded, "u", "u'")
    assert {name: getattr(loaded.result, name) for name in plain} == plain
    solution = known(PLATE, {"u": "x*integral(y^2 on hole where x > 0) + integral(x^2)"})
    assert_same(solution, reloaded(solution, tmp_path), "u")


def test_loading_runs_no_pass_of_the_compiler(untrained, tmp_path, monkeypatch):
    untrained(PLATE).save(tmp_path / "saved.pinn")
    monkeypatch.setattr("pinnc.compiler.driver.plan_problem", None)
    assert pinnc.load(tmp_path / "saved.pinn")["u"](x=1, y=0) == pytest.approx(0.7651976865579666)


def test_data_are_not_matched_or_judged_again(untrained, tmp_path, monkeypatch):
    solution, seen = untrained(FORCED, FILES), []
    monkeypatch.setattr("pinnc.frontend.inputs.Inputs.measurements", None)
    numbers = Sheet.numbers
    monkeypatch.setattr(Sheet, "numbers", lambda *args: seen.append(numbers(*args)) or seen[-1])
    assert_same(solution, reloaded(solution, tmp_path), "u", "f")
    assert not any(3 in column for columns in seen for column in columns.values())  # the last value of the table


def test_a_column_may_observe_any_expression_and_keeps_its_file(known, tmp_path):
    data = pinnc.Data({"t": [0.5], "u": [0.6], "square": [0.36]}, columns={"u^2": "square"})
    system = pinnc.Problem([sp.Function("u")(sp.Symbol("t")) - 1], domain={"t": (0, 1)}, data=[data]).system
    loaded = reloaded(pinnc.Solution(system, known("domain t in [0, 1]; field u; u = 1", {"u": "1"}).result), tmp_path)
    assert loaded.system == system
    assert [(each.file, each.name) for each in loaded.system.data] == [("data 1", "u"), ("data 1", "u^2")]


def test_a_guess_comes_back(untrained, tmp_path):
    text = "domain x in [0, 1]; u'' + exp(u) = 0; u = 0 on boundary"
    loaded = reloaded(untrained(text + "; guess u = 4*sin(pi*x)"), tmp_path)
    assert "guess u = 4*sin(pi*x)" in str(loaded.problem)


def test_lets_that_grow_past_the_limits_on_typed_text_come_back(known, tmp_path):
    name = "c" * 90
    lets = "".join(f"let a{n + 1} = sin(a{n}) + cos(a{n})\n" for n in range(12))
    solution = known(f"domain {name} in [0, 1]; let a0 = {name}\n{lets}u' = 1", {"u": name})
    assert len(str(solution.problem)) > limits.TEXT
    assert_same(solution, reloaded(solution, tmp_path), "u", "a5")


def test_saved_text_may_take_more_work_than_typed_text_but_may_not_explode(known, content, tmp_path, monkeypatch):
    lets = "".join(f"let a{n + 1} = sin(a{n}) + cos(a{n})\n" for n in range(6))
    solution = known(f"domain x in [0, 1]; let a0 = x\n{lets}u' = a6", {"u": "x"})
    monkeypatch.setattr(limits, "WORK", 100)
    assert_same(solution, reloaded(solution, tmp_path), "u", "a6")
    bomb = "let a0 = t\n" + "".join(f"let a{n + 1} = sin(a{n}) + cos(a{n})\n" for n in range(13))
    with pytest.raises(pinnc.FileError, match="size of the problem"):
        load_changed(content, tmp_path, lambda saved: saved["problem"].update(text=saved["problem"]["text"] + bomb))


def test_a_long_complaint_is_not_cut_inside_a_name(content, tmp_path):
    with pytest.raises(pinnc.FileError, match=r" 2055 ?\)"):
        load_changed(content, tmp_path, lambda document: document["nodes"].append(["a" + " 2055" * 80, [0], None]))


@pytest.fixture(scope="module")
def content(untrained, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "forced.pinn"
    untrained(FORCED, FILES).save(path)
    return path.read_bytes()


def members_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def load_members(members, folder, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(folder / "changed.pinn", "w", compression) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return pinnc.load(folder / "changed.pinn")


def load_changed(content, folder, change):
    members = members_of(content)
    document = json.loads(members["solution.json"])
    change(document)
    return load_members(members | {"solution.json": json.dumps(document)}, folder)


def piece(document):
    return document["result"]["solution"]["pieces"][0]


def test_damaged_bytes_are_refused_or_harmless(content, tmp_path):
    rng, path, refused = random.Random(0), tmp_path / "damaged.pinn", 0
    path.write_bytes(content)
    value = pinnc.load(path)["u"](t=0.5)
    for _ in range(200):
        damaged, at = bytearray(content), rng.randrange(len(content))
        damaged[at : at + rng.choice([1, 1, 1, 8, len(content)])] = rng.randbytes(1)
        path.write_bytes(damaged)
        try:
            assert pinnc.load(path)["u"](t=0.5) == value
        except pinnc.FileError:
            refused += 1
    assert refused > 150


def test_a_changed_document_is_refused_or_usable(content, tmp_path):
    rng, refused = random.Random(0), 0

    def change(document):
        holder, key = document, rng.choice(["problem", "result", "result", "nodes"])
        while isinstance(holder[key], dict | list) and holder[key] and rng.random() < 0.95:
            holder = holder[key]
            key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        holder[key] = rng.choice([None, -1, 0, 2, 10**12, 1e300, "nan", "", "exec", [], [[]], {}, True])

    for _ in range(150):
        try:
            solution = load_changed(content, tmp_path, change)
        except pinnc.FileError:
            refused += 1
        else:
            assert solution["u'"](t=[0, 1]).shape == solution.stderr("u")(t=[0, 1]).shape == (2,)
            assert "onverged" in solution.report()
    assert refused > 100


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda document: document.update(format=3), "format 3"),
        (
            lambda document: document["problem"].update(text="let a = " + "-" * 200 + "1"),
            "cannot open .* past the limit",
        ),
        (lambda document: document.update(format=0), "no format 0"),
        (lambda document: document["result"].update(extra=1), "unknown field"),
        (lambda document: document["result"].pop("converged"), "missing required field"),
        (lambda document: document["result"].update(seconds="1"), "seconds"),
        (lambda document: piece(document).update(spread=piece(document)["weights"]["vector"]), "used twice"),
        (lambda document: piece(document)["weights"]["kernels"]["network0"].__setitem__(0, "pickle"), "pickle"),
        (lambda document: document["nodes"].append(["sin", [0], 1.0]), "Expected `null`"),
        (lambda document: document["nodes"].append(["besselj", [0], 1e9]), "impossible"),
        (lambda document: document["nodes"].append(["read", [0], ["u", [99]]]), "impossible"),
        (lambda document: document["problem"]["files"]["obs.csv"].pop("t"), "measurements of u"),
        (lambda document: document["problem"]["files"]["table f"].update(t=1, f=0), "not a grid"),
        (lambda document: document["nodes"].append(["system", [0], None]), "not an operation"),
        (lambda document: document["nodes"].append(["sin", [0, 0], None]), "impossible"),
        (lambda document: document["result"].update(order=10**9), "quadratures"),
        (lambda document: document["problem"]["files"].pop("obs.csv"), "obs.csv is missing"),
    ],
)
def test_documents_that_are_refused(content, tmp_path, change, message):
    with pytest.raises(pinnc.FileError, match=message):
        load_changed(content, tmp_path, change)


def test_arrays_cannot_be_pickles_or_claim_more_than_they_hold(content, tmp_path):
    pickled, huge = io.BytesIO(), io.BytesIO()
    np.save(pickled, np.array([{}], dtype=object))
    np.lib.format.write_array_header_1_0(huge, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    for stream in (pickled, huge):
        with pytest.raises(pinnc.FileError, match="plain floats"):
            load_members(members_of(content) | {"0.npy": stream.getvalue()}, tmp_path)


@pytest.mark.parametrize("values", [[0.3, np.nan], [0.3], [[0.3, 0.4]]])
def test_measurements_are_numbers_one_to_a_point(content, tmp_path, values):
    members, stream = members_of(content), io.BytesIO()
    index = json.loads(members["solution.json"])["problem"]["files"]["obs.csv"]["u"]
    np.save(stream, np.array(values))
    with pytest.raises(pinnc.FileError, match="damaged"):
        load_members(members | {f"{index}.npy": stream.getvalue()}, tmp_path)


def test_nothing_is_inflated(content, tmp_path):
    with pytest.raises(pinnc.FileError, match="compressed"):
        load_members(members_of(content) | {"0.npy": bytes(10**6)}, tmp_path, zipfile.ZIP_DEFLATED)


@pytest.mark.parametrize("name", ["absent.pinn", "."])
def test_files_that_cannot_be_read(tmp_path, name):
    with pytest.raises(pinnc.FileError, match="cannot read"):
        pinnc.load(tmp_path / name)


def test_a_failed_save_leaves_the_old_file(untrained, tmp_path):
    solution, path = untrained(FORCED, FILES), tmp_path / "saved.pinn"
    path.write_bytes(b"old")
    with pytest.raises(TypeError):
        pinnc.Solution(solution.system, replace(solution.result, seconds=None)).save(path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


@pytest.fixture(scope="module")
def cells():
    """The members of a file, and a function that gives them with some arrays of its cells changed."""
    members = members_of((Path(__file__).parent / "saved" / "format2" / "cut_cells.pinn").read_bytes())
    layout = piece(json.loads(members["solution.json"]))["weights"]["kernels"]["cells"][1]

    def changed(**changes):
        found = dict(members)
        for name, change in changes.items():
            np.save(
                stream := io.BytesIO(), np.array(change(np.load(io.BytesIO(members[f"{layout[name]}.npy"]))), float)
            )
            found[f"{layout[name]}.npy"] = stream.getvalue()
        return found

    return changed


def chain(length):
    """A tree in which each split has a box below it."""
    nodes = np.arange(2 * length + 1)[:, None]
    children = np.where((nodes % 2 == 0) & (nodes < 2 * length), nodes + np.array([1, 2]), nodes)
    return {
        "children": lambda _: children,
        "axes": lambda _: 0 * nodes[:, 0],
        "positions": lambda _: (1 + nodes[:, 0]) / len(nodes),
        "candidates": lambda old: np.where((nodes % 2 == 1) & (nodes // 2 <= old.max()), nodes // 2, -1),
    }


@pytest.mark.parametrize(
    "changes",
    [
        {"children": lambda old: np.where(old == 3, 0, old)},  # a cycle
        {"children": lambda old: np.where(old == 3, 4, old)},  # a node with two parents
        {"children": lambda old: old + 0.5},
        chain(50_000),
        {"axes": lambda old: old + 2},
        {"positions": lambda old: old + 5},
        {"bounds": lambda old: old[::-1]},
        {"candidates": lambda old: np.minimum(old, 0)},
        {"candidates": lambda old: old[:, ::-1]},
        {
            "candidates": lambda old: np.pad(old, [(0, 0), (0, 999)], constant_values=-1),
            "walls": lambda old: old.repeat(200, 1),
        },
        {"walls": lambda old: old[:, :0]},
        {"walls": lambda old: old[..., :-1]},
        {"frames": lambda old: old * np.nan},
        {"degrees": lambda old: old + 1},
        {"degrees": lambda old: old * 1e14, "centres": lambda old: np.zeros((len(old), 20_000))},
    ],
)
def test_cells_that_are_refused(cells, tmp_path, changes):
    with pytest.raises(pinnc.FileError, match="damaged"):
        load_members(cells(**changes), tmp_path)


def test_changed_cells_are_refused_or_usable(cells, tmp_path):
    rng, refused = random.Random(0), 0

    def change(array):
        array.flat[rng.randrange(array.size)] = rng.choice([-2, -1, 0, 1, 7, 0.5, 1e9, 1e300, np.inf, np.nan])
        return array

    for name in ["bounds", "axes", "positions", "children", "candidates", "walls", "centres", "frames", "degrees"] * 6:
        try:
            solution = load_members(cells(**{name: change}), tmp_path)
        except pinnc.FileError:
            refused += 1
        else:
            assert solution["u_x"](x=[0, 0.3, 2], y=0.5).shape == (3,)
    assert 25 < refused < 54
