"""The oscillator's true error with its start built in, and with the start as a penalty of each weight."""

import argparse
import re
from pathlib import Path

import numpy as np

import pinnc

OSCILLATOR = Path(__file__).resolve().parents[1] / "examples" / "oscillator.pde"
OPTIMIZERS = ("lm", "adam+lbfgs")


def solve(weight: float | None, **options: object) -> pinnc.Solution:
    """None makes both initial conditions hard. A run that does not succeed gives its best."""
    line = r"hard \1" if weight is None else rf"soft \1 weight {weight}"
    text = re.sub(r"(?m)^(u'?\(0\) = .*)$", line, OSCILLATOR.read_text())
    try:
        return pinnc.solve(text, progress=False, **options)
    except pinnc.NotConverged as failure:
        return failure.solution


def draw(weights: list[float], errors: np.ndarray, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5, 3.4), layout="constrained")
    axes = figure.subplots()
    for optimizer, (hard, *soft) in zip(OPTIMIZERS, errors.T):
        [line] = axes.loglog(weights, soft, "o-", label=f"soft, {optimizer}")
        axes.axhline(hard, color=line.get_color(), linestyle="--", label=f"hard, {optimizer}")
    axes.set(xlabel="weight of the initial conditions", ylabel="true error")
    axes.legend(fontsize="small")
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    add("--weights", nargs="+", type=float, default=[1e-4, 1e-2, 1, 1e2, 1e4], help="of the penalty")
    add("--seeds", nargs="+", type=int, default=[0, 1, 2], help="the table has the median over these")
    add("--steps", type=int, default=1000, help="the most for each run")
    add("--plot", type=Path, help="where to draw error against weight")
    options = parser.parse_args()
    print("| Start |", *(f"`{optimizer}` | Succeeded |" for optimizer in OPTIMIZERS))
    print("|---" * (1 + 2 * len(OPTIMIZERS)) + "|")
    errors = []
    for weight in [None, *options.weights]:
        cells = []
        for optimizer in OPTIMIZERS:
            runs = [solve(weight, optimizer=optimizer, seed=s, steps=options.steps) for s in options.seeds]
            errors.append(np.median([run.true_error for run in runs]))
            cells.append(f"{errors[-1]:.0e} | {sum(run.converged for run in runs)} of {len(runs)} |")
        print("| hard |" if weight is None else f"| soft, weight {weight:g} |", *cells, flush=True)
    if options.plot:
        draw(options.weights, np.reshape(errors, (-1, len(OPTIMIZERS))), options.plot)


if __name__ == "__main__":
    main()
