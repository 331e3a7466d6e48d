"""The error in a ball's flight after its last measurement: one network, trained with the equations and without."""

import argparse
import sys
from pathlib import Path

import numpy as np

import pinnc

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
sys.path.insert(0, str(EXAMPLES))

from make_data import flight, projectile  # noqa: E402

UNSEEN = np.linspace(0.9, 3.5, 200)


def unseen_error(problem: pinnc.Problem, **options: object) -> list[float]:
    """The RMS errors of x and y in metres, and whether the run succeeded. One that did not still counts."""
    try:
        solution = pinnc.solve(problem, progress=False, **options)
    except pinnc.NotConverged as failure:
        solution = failure.solution
    return [*np.sqrt(np.mean((solution["[x, y]"](t=UNSEEN) - flight(UNSEEN)) ** 2, axis=1)), solution.converged]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    add("--noise", nargs="+", type=float, default=[0.3, 1.5], help="standard deviations, in metres")
    add("--draws", type=int, default=10, help="of the noise, each with its own first weights")
    add("--width", type=int, default=16, help="of the tanh network")
    add("--depth", type=int, default=2, help="its hidden layers")
    add("--optimizer", default="lm", help="for both fits")
    add("--steps", type=int, default=100, help="the most for each fit")
    settings = vars(parser.parse_args())
    noises, draws = settings.pop("noise"), settings.pop("draws")
    settings["activation"] = "tanh"
    print("| Noise | Field | With the equations | Data alone | Ratio | Range of the ratio | Succeeded, each way |")
    print("|---|---|---|---|---|---|---|")
    for noise in noises:
        runs = []
        for seed in range(draws):
            data = {"data/projectile.csv": projectile(np.random.default_rng(seed), noise)}
            problem = pinnc.read(EXAMPLES / "projectile_fit.pde", let={"sigma": noise}, data=data)
            runs.append([unseen_error(problem, physics_weight=weight, seed=seed, **settings) for weight in (None, 0)])
        *fields, succeeded = np.transpose(runs)
        for name, (informed, alone) in zip("xy", fields):
            ratios = alone / informed
            print(
                f"| {noise} | {name} | {np.median(informed):.3g} | {np.median(alone):.3g} | {np.median(ratios):.0f} "
                f"| {ratios.min():.1f} to {ratios.max():.0f} | {succeeded[0].sum():.0f}, {succeeded[1].sum():.0f} |"
            )
    print(f"\nMedians over {draws} draws of the RMS error in metres, from t = {UNSEEN[0]} to {UNSEEN[-1]}.")


if __name__ == "__main__":
    main()
