import functools
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import pinnc

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture(scope="session")
def solved():
    """An example's solution under the default options."""
    return functools.cache(lambda name: pinnc.solve(EXAMPLES / f"{name}.pde"))


@pytest.fixture(scope="session")
def classical():
    """The closed forms and classical solvers that made the data."""
    return SimpleNamespace(**runpy.run_path(str(EXAMPLES / "make_data.py")))


@pytest.fixture(scope="session")
def measured():
    """The columns of a data file."""
    return lambda name: np.genfromtxt(EXAMPLES / "data" / f"{name}.csv", delimiter=",", skip_header=1).T


@pytest.fixture(scope="session")
def error():
    """pinnc's measure: the RMS error over the RMS variation, for the worst field."""
    return lambda found, true: np.max(np.sqrt(np.mean(np.abs(found - true) ** 2, axis=-1)) / np.std(true, axis=-1))
