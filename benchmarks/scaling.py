"""Time each stage, from Python and from the command line, on problems of a usual size and of ten times that.

    python benchmarks/scaling.py [--families rows holes] [--time-limit 20]
    python benchmarks/scaling.py --inclusions 4 16 64 256

Evaluation is at 10,000 points for the usual size, and at 100,000 for the large one: of one field from Python, and of
all from the command line. `--inclusions` prints another table, of how the solver on cells grows with the geometry.
"""

from __future__ import annotations

import argparse
import json
import math
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from time_to_error import execute

import pinnc
from pinnc.solution.accuracy import even_points

SQUARE = "domain x in [0, 1], y in [0, 1]"
ROD = "domain x in [0, 1], t in [0, 1]"


def write_csv(path: Path, columns: dict[str, np.ndarray]) -> None:
    np.savetxt(path, np.column_stack(list(columns.values())), delimiter=",", header=",".join(columns), comments="")


def equations(count: int, folder: Path) -> str:
    """A chain of reactions, each of second order."""
    lines = [f"c{i}' = {f'c{i - 1}^2' if i else 'exp(-t)'} - c{i}^2; c{i}(0) = 1/{1 + i % 3}" for i in range(count)]
    return "\n".join(["domain t in [0, 5]", *lines])


def species(count: int, folder: Path) -> str:
    lines = [f"c{i}_t = 0.2*c{i}_xx + c{(i + 1) % count} - c{i}; c{i}_x = 0 on boundary" for i in range(count)]
    return "\n".join([ROD, *lines, *(f"c{i}(x, 0) = 1 + cos({1 + i % 2}*pi*x)" for i in range(count))])


def periods(count: int, folder: Path) -> str:
    return f"domain t in [0, {7 * count}]; y'' = 2*(1 - y^2)*y' - y; y(0) = 1; y'(0) = 0"


def plucks(count: int, folder: Path) -> str:
    """A nonlinear string, followed for some crossings."""
    start = "u(x, 0) = sin(pi*x); u_t(x, 0) = 0"
    return f"domain x in [0, 1], t in [0, {count}]; u_tt = u_xx - u^3; {start}; u = 0 on boundary"


def terms(count: int, folder: Path) -> str:
    source = " + ".join(f"sin({1 + i % 5}*pi*x)*sin({1 + i // 5}*pi*y)/{i + 1}" for i in range(count))
    return f"{SQUARE}; -lap(u) + u = {source}; u = 0 on boundary"


def sides(count: int, folder: Path) -> str:
    angles = 2 * np.pi * np.arange(count) / count
    corners = ", ".join(f"[{1.3 * np.cos(a):.12f}, {np.sin(a):.12f}]" for a in angles)
    return f"domain (x, y) in polygon({corners}); lap(u) = 0; u = exp(x)*cos(y) on boundary"


def holes(count: int, folder: Path) -> str:
    cut = "".join(f" - disk([{i + 0.5}, 0.5], 0.2)" for i in range(count))
    return f"domain (x, y) in rectangle([0, {count}], [0, 1]){cut}; lap(u) = 0; u = x*y + y on boundary"


def knots(count: int, folder: Path) -> str:
    times = np.linspace(0, 10, count)
    write_csv(folder / "force.csv", {"t": times, "f": np.random.default_rng(0).standard_normal(count)})
    return """domain t in [0, 10]; table f(t) = "force.csv"; y'' + 0.3*y' + 4*y = f(t); y(0) = 0; y'(0) = 0"""


def rows(count: int, folder: Path) -> str:
    rng = np.random.default_rng(0)
    x, t = rng.random((2, count))
    u = np.exp(-0.15 * np.pi**2 * t) * np.sin(np.pi * x) + 0.01 * rng.standard_normal(count)
    write_csv(folder / "u.csv", {"x": x, "t": t, "u": u})
    return f'{ROD}; unknown k ~ 1; u_t = k*u_xx; u(x, 0) = sin(pi*x); u = 0 on boundary; data "u.csv"'


# Each makes the text of a problem, and comes with its usual size.
USUAL = {equations: 4, species: 2, periods: 3, plucks: 1, terms: 4, sides: 5, holes: 1, knots: 20, rows: 5000}
FAMILIES = {family.__name__: family for family in USUAL}


def from_python(path: Path, count: int, limit: float) -> list[str]:
    small = "domain t in [0, 1]; y' = y; y(0) = 1"  # the times from Python leave out the imports
    pinnc.solve(small, progress=False)
    pinnc.compile(small)
    seconds = []

    def timed(stage: Callable[[], Any]) -> Any:
        start = time.perf_counter()
        try:
            return stage()
        except pinnc.NotConverged as failure:
            return failure.solution
        finally:
            seconds.append(time.perf_counter() - start)

    saved, table = path.with_suffix(".pinn"), path.with_suffix(".csv")
    problem = timed(lambda: pinnc.read(path))
    timed(lambda: pinnc.compile(problem))
    solution = timed(lambda: pinnc.solve(problem, time_limit=limit, progress=False))
    points = even_points(solution.domain, count)
    timed(lambda: solution[solution.fields[-1]](**points))
    timed(lambda: solution.save(saved))
    timed(lambda: pinnc.load(saved))
    write_csv(table, points)
    return [*(f"{each:.2f}" for each in seconds), f"{solution.error_estimate:.0e}"]


def from_command_line(path: Path, limit: float) -> list[str]:
    command, saved = Path(sys.executable).with_name("pinnc"), path.with_suffix(".pinn")
    solving = execute([command, "solve", path, "--time-limit", limit, "-o", saved], statuses=(0, 1))
    evaluating = execute([command, "eval", saved, "--at", path.with_suffix(".csv")])
    return [f"{solving.seconds:.2f}", f"{evaluating.seconds:.2f}", f"{solving.peak_megabytes:.0f}"]


def on_cells(count: int, limit: float) -> list[str]:
    """A sheet with a square array of square inclusions, each with four singular corners.

    The variation of T grows with the side, so the tolerance falls with it: each inclusion is solved equally well.
    """
    side = math.isqrt(count)

    def solved(side: int) -> pinnc.Solution:
        text = (
            f"domain x in [0, {side}], y in [0, {side}]; let k = 100 if cos(2*pi*x) < 0 and cos(2*pi*y) < 0 else 1\n"
            f"div(k*grad(T)) = 0; T = x on x = 0, x = {side}; dn(T) = 0 on y = 0, y = {side}"
        )
        return pinnc.solve(text, tol=4e-4 / side, time_limit=limit, progress=False)

    def peak() -> float:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)

    solved(1)  # for the imports
    start, before = time.perf_counter(), peak()
    solution = solved(side)
    seconds, last = time.perf_counter() - start, solution.history[-1]
    cells = len(solution.result.solution.pieces[0].weights.kernels["cells"].degrees)
    sizes = [f"{side**2}", f"{cells:,}", f"{last.weights:,}", f"{solution.error_estimate:.1e}"]
    return [*sizes, f"{seconds:.2f}", f"{peak():.0f}", f"{peak() - before:.0f}"]


def apart(measure: Callable[..., list[str]], *arguments: Any) -> list[str]:
    """In a process of its own, since the peak memory of a command starts from that of its parent."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(measure, *arguments).result()


def tabulate(name: str, header: list[str], rows: Iterable[list[str]]) -> None:
    """Prints each row as it comes, and then keeps all beside this script."""
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|", flush=True)
    kept = []
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
        kept.append(dict(zip(header, row, strict=True)))
    Path(__file__).with_name(f"{name}.json").write_text(json.dumps(kept, indent=1) + "\n")


def stages(name: str, factor: int, limit: float) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        size, path = factor * USUAL[FAMILIES[name]], Path(folder, "problem.pde")
        path.write_text(FAMILIES[name](size, path.parent))
        return [
            f"{size:,} {name}",
            *apart(from_python, path, 10_000 * factor, limit),
            *apart(from_command_line, path, limit),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--time-limit", type=float, default=60)
    parser.add_argument("--inclusions", type=int, nargs="+", metavar="COUNT", help="each a square number")
    options = parser.parse_args()
    if options.inclusions:
        header = ["Inclusions", "Cells", "Weights", "Estimate", "Seconds", "Peak MB", "Added MB"]
        tabulate(
            "scaling_inclusions", header, (apart(on_cells, count, options.time_limit) for count in options.inclusions)
        )
        return
    header = ["Size", "Parse", "Compile", "Solve", "Evaluate", "Save", "Load", "Estimate", "`solve`", "`eval`", "MB"]
    tabulate(
        "scaling", header, (stages(name, factor, options.time_limit) for name in options.families for factor in (1, 10))
    )


if __name__ == "__main__":
    main()
