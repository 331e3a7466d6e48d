"""How often the drug example's 95% interval covers the true rate, over fresh draws of the noise.

Each fit is also made by classical least squares. The status is 1 unless 90% to 99% of the intervals cover.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from scipy.optimize import curve_fit

import pinnc

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
sys.path.insert(0, str(EXAMPLES))

from make_data import DRUG_NOISE, DRUG_RATE, concentration, drug  # noqa: E402


def both_fits(rng: np.random.Generator) -> list[tuple[float, float]]:
    """The rate and its standard error: by pinnc, and from the closed form."""
    columns = drug(rng)
    k = pinnc.solve(EXAMPLES / "drug.pde", data={"data/drug.csv": columns}, progress=False).unknowns["k"]
    t, measured = columns.values()
    noise = np.full_like(t, DRUG_NOISE)
    [rate], [[variance]] = curve_fit(concentration, t, measured, [0.1], noise, absolute_sigma=True, ftol=1e-14)
    return [(k.value, k.stderr), (rate, np.sqrt(variance))]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    values, errors = np.transpose([both_fits(rng) for _ in range(options.draws)])
    ours, classical = np.sum(np.abs(values - DRUG_RATE) < 1.96 * errors, axis=1)
    print(f"covered, of {options.draws}: pinnc {ours}, least squares {classical}")
    print(f"largest difference in the rate: {np.max(np.abs(values[0] - values[1]) / errors[1]):.1e} standard errors")
    print(f"largest relative difference in the standard error: {np.max(np.abs(errors[0] / errors[1] - 1)):.1e}")
    return int(not 0.90 <= ours / options.draws <= 0.99)


if __name__ == "__main__":
    sys.exit(main())
