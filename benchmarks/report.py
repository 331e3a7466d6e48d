"""Markdown tables and a plot of the results."""

import math
import statistics
from itertools import accumulate
from pathlib import Path

from peers.problems import PROBLEMS
from results import LIBRARIES, PEERS, TARGETS, Results, least


def cell(value: float, style: str, seeds: int = 0) -> str:
    if math.isnan(value):
        return "-"
    return ("not reached" if math.isinf(value) else format(value, style)) + (f" ({seeds})" if seeds else "")


def table(title: str, header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(
        [f"### {title}", "", *(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])]
    )


def time_table(title: str, results: Results, libraries: list[str], goals: dict[str, float]) -> str:
    rows, ratios = [], []
    for problem, goal in goals.items():
        seconds = {library: results.seconds_to(library, problem, goal) for library in LIBRARIES}
        fastest = least([seconds[peer] for peer in PEERS])
        ratios.append(min(fastest, results.budget) / seconds["pinnc"])
        bound = "over " if math.isinf(fastest) and ratios[-1] > 0 else ""
        cells = [cell(seconds[name], ".1f", len(results.select(name, problem, goal))) for name in libraries]
        rows.append([f"`{problem}`", f"{goal:.1e}", *cells, bound + cell(ratios[-1], ".1f")])
    mean = math.prod(ratios) ** (1 / len(ratios)) if ratios else math.nan
    rows.append(["Geometric mean", "", *[""] * len(libraries), cell(mean, ".1f")])
    return table(title, ["Problem", "Error", *libraries, "Fastest peer / pinnc"], rows)


def error_table(results: Results, libraries: list[str], problems: list[str]) -> str:
    rows = []
    for problem in problems:
        errors = {library: results.best_error(library, problem) for library in LIBRARIES}
        cells = [cell(errors[name], ".1e", len(results.select(name, problem, 0))) for name in libraries]
        rows.append([f"`{problem}`", *cells, cell(results.best_peer_error(problem) / errors["pinnc"], ",.1f")])
    return table(f"Least error within {results.budget:g} s", ["Problem", *libraries, "Best peer / pinnc"], rows)


def memory_table(results: Results, libraries: list[str], problems: list[str]) -> str:
    def peak(library: str, problem: str) -> str:
        peaks = [run.peak_megabytes for run in results.select(library, problem)]
        return cell(statistics.median(peaks) if peaks else math.nan, ".0f")

    rows = [[f"`{problem}`", *(peak(library, problem) for library in libraries)] for problem in problems]
    return table("Peak memory in MB", ["Problem", *libraries], rows)


def measured(results: Results) -> tuple[list[str], list[str]]:
    """The libraries and the problems that have runs."""
    names = {name for run in results.runs for name in (run.library, run.problem)}
    return [name for name in LIBRARIES if name in names], [name for name in PROBLEMS if name in names]


def tables(results: Results) -> str:
    libraries, problems = measured(results)
    targets = {problem: TARGETS[problem] for problem in problems if problem in TARGETS}
    bests = {problem: best for problem in problems if math.isfinite(best := results.best_peer_error(problem))}
    return "\n\n".join(
        [
            "Errors are relative L2, and times are whole-process. Each is a median over the seeds counted in brackets.",
            time_table("Seconds to a fixed error", results, libraries, targets),
            time_table(f"Seconds to the peers' least error within {results.budget:g} s", results, libraries, bests),
            error_table(results, libraries, problems),
            memory_table(results, libraries, problems),
        ]
    )


def plot(results: Results, path: Path) -> None:
    """The least error so far against time: a panel a problem, and a line a run."""
    from matplotlib.figure import Figure

    libraries, problems = measured(results)
    figure = Figure(figsize=(1 + 2.6 * len(problems), 3.8), layout="constrained")
    panels = figure.subplots(1, len(problems), sharey=True, squeeze=False)[0]
    lines = {}
    for panel, problem in zip(panels, problems):
        for library in libraries:
            for run in results.select(library, problem):
                trace = results.trace(run)
                (lines[library],) = panel.step(
                    [seconds for seconds, _ in trace],
                    list(accumulate((error for _, error in trace), min)),
                    where="post",
                    color=f"C{LIBRARIES.index(library)}",
                    marker="" if library in PEERS else "o",
                    markersize=4,
                )
        panel.set(title=problem, xscale="log", yscale="log", xlabel="seconds since launch")
        panel.set_xlim(min(1, panel.get_xlim()[0]), 1.1 * results.budget)
        panel.xaxis.set_major_formatter("{x:g}")
        panel.tick_params(axis="x", which="minor", labelbottom=False)
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("relative L2 error")
    figure.legend(lines.values(), lines.keys(), loc="outside lower center", ncols=len(lines), frameon=False)
    figure.savefig(path, dpi=110)
