"""Plant one fault at a time in a copy of the compiler, and see the property tests catch it."""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
OPERATORS, TRIAL, VERIFY = (f"tests/verification/test_{name}.py" for name in ("operators", "trial_functions", "verify"))


class Fault(NamedTuple):
    file: str
    right: str
    wrong: str
    tests: str


FAULTS = {
    "the sign of the slope of cos": Fault("graph/calculus.py", '-call("sin", x)', 'call("sin", x)', OPERATORS),
    "no inner derivative in the chain rule": Fault("graph/calculus.py", "args[0]) * slopes[0]", "args[0])", OPERATORS),
    "half of the product rule": Fault("graph/calculus.py", " + args[0] * slopes[1]", "", OPERATORS),
    "the recurrence of besselk": Fault("graph/calculus.py", "_bessel(-1, -1)", "_bessel(1, -1)", OPERATORS),
    "the sign in a complex product": Fault("graph/pairs.py", "- a.im * b.im", "+ a.im * b.im", OPERATORS),
    "no binomials in the jets": Fault("runtime/channels.py", "factor * _binomial(rest, b)", "factor", OPERATORS),
    "the sign in the jet of sin": Fault("runtime/jets.py", "(terms, h, z, -1)", "(terms, h, z)", OPERATORS),
    "the adjoint of the jets": Fault(
        "runtime/channels.py", "append((factor, rest, a))", "append((1, rest, a))", OPERATORS
    ),
    "an inward normal on planes": Fault("compiler/statements.py", "-slope / length", "slope / length", VERIFY),
    "an inward normal on curves": Fault("compiler/trial/curved.py", "-slope * inverse", "slope * inverse", TRIAL),
    "a normal that is not outward": Fault(
        "geometry/sampling.py", "unit(factor.outward(", "-unit(factor.outward(", TRIAL
    ),
    "the lower limit of an integral": Fault(
        "graph/integrals.py", "low + (high - low) * mapped", "(high - low) * mapped", VERIFY
    ),
    "an extra zero in a trial function": Fault(
        "compiler/trial/axes.py", "coordinate.low)) ** n", "coordinate.low)) ** (n + 1)", TRIAL
    ),
    "the sign of a correction": Fault(
        "compiler/trial/axes.py", "solved.value - solved.lead", "solved.lead - solved.value", TRIAL
    ),
}


def first_failure(copy: Path, *tests: str) -> str | None:
    """`python -m` puts the copy first on the path. Bytecode could outlive a change made within the same second."""
    command = [sys.executable, "-B", "-m", "pytest", "-xq", "--tb=no", "-p", "no:cacheprovider", *tests]
    result = subprocess.run(command, cwd=copy, capture_output=True, text=True)
    if failure := re.search(r"^FAILED \S+::(\w+)", result.stdout, re.MULTILINE):
        return failure[1]
    if result.returncode:
        sys.exit(f"The tests did not run:\n{result.stdout}{result.stderr}")
    return None


def main() -> int:
    argparse.ArgumentParser(description=__doc__).parse_args()
    caught = 0
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        for part in ("pinnc", "grammar", "tests"):
            shutil.copytree(ROOT / part, copy / part, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "pyproject.toml", copy)
        if stale := [n for n, fault in FAULTS.items() if fault.right not in (copy / "pinnc" / fault.file).read_text()]:
            sys.exit(f"The source has changed under these faults: {'; '.join(stale)}")
        if failure := first_failure(copy, OPERATORS, TRIAL, VERIFY):
            sys.exit(f"{failure} fails without any fault.")
        for name, fault in FAULTS.items():
            path = copy / "pinnc" / fault.file
            source = path.read_text()
            path.write_text(source.replace(fault.right, fault.wrong, 1))
            failure = first_failure(copy, fault.tests)
            path.write_text(source)
            caught += failure is not None
            print(f"{name:40} {failure or 'NOT CAUGHT'}", flush=True)
    print(f"\n{caught} of {len(FAULTS)} caught")
    return int(caught < len(FAULTS))


if __name__ == "__main__":
    sys.exit(main())
