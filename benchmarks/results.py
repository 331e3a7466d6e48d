"""Raw traces, their file, and the measures taken from them."""

import json
import math
import statistics
from dataclasses import asdict, dataclass
from pathlib import Path

TARGETS = {"heat": 1e-6, "poisson": 1e-4, "burgers": 1e-3}
PEERS = ("scimba_eng", "scimba_dsgnar", "jinns", "deepxde")
LIBRARIES = ("pinnc", *PEERS, "chebyshev")


@dataclass(frozen=True)
class Run:
    library: str
    problem: str
    seed: int
    budget: float
    stop_at: float  # the error at which the run was allowed to stop; 0 if it was given the whole budget
    trace: list[tuple[float, float]]  # whole-process seconds and error; for pinnc, each is a process of its own
    peak_megabytes: float


def load(path: Path) -> list[Run]:
    return [Run(**run) for run in json.loads(path.read_text())] if path.exists() else []


def save(runs: list[Run], path: Path) -> None:
    path.write_text("[\n" + ",\n".join(json.dumps(asdict(run)) for run in runs) + "\n]\n")


@dataclass(frozen=True)
class Results:
    """Medians over seeds within one budget. NaN means not measured, and infinity not reached."""

    runs: list[Run]
    budget: float

    def select(self, library: str, problem: str, error: float = math.inf) -> list[Run]:
        """The latest run of each seed that tells whether `error` is reached within the budget."""
        runs = (run for run in self.runs if (run.library, run.problem) == (library, problem))
        telling = (
            run
            for run in runs
            if (run.stop_at <= error and run.budget >= self.budget) or any(e <= error for _, e in self.trace(run))
        )
        return list({run.seed: run for run in telling}.values())

    def trace(self, run: Run) -> list[tuple[float, float]]:
        return sorted((seconds, error) for seconds, error in run.trace if seconds <= self.budget and error >= 0)

    def seconds_to(self, library: str, problem: str, error: float) -> float:
        runs = self.select(library, problem, error)
        times = [min((s for s, e in self.trace(run) if e <= error), default=math.inf) for run in runs]
        return statistics.median(times) if times else math.nan

    def best_error(self, library: str, problem: str) -> float:
        """The upper median, so that more than half of the seeds reach it."""
        errors = [min((e for _, e in self.trace(run)), default=math.inf) for run in self.select(library, problem, 0)]
        return statistics.median_high(errors) if errors else math.nan

    def best_peer_error(self, problem: str) -> float:
        return least([self.best_error(peer, problem) for peer in PEERS])


def least(values: list[float]) -> float:
    return min((value for value in values if not math.isnan(value)), default=math.nan)
