"""What a verification found."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

from pinnc.reports.layout import joined, section, shortened, table


@dataclass(frozen=True)
class Check:
    name: str  # "residuals", "sympy", "perturbed", "hard", "exact" or "training"
    passed: bool
    summary: str
    faults: tuple[str, ...] = ()  # each names its line


@dataclass(frozen=True)
class Verification:
    solutions: dict[str, str]
    checks: tuple[Check, ...]
    errors: dict[str, tuple[float, float | None]] = field(default_factory=dict)  # after training: true and estimated

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    def text(self) -> str:
        verdicts = []
        for check in self.checks:
            verdicts += [f"{'ok    ' if check.passed else 'FAILED'}  {check.summary}"]
            verdicts += [f"          {fault}" for fault in check.faults]
        errors = [(name, f"{true:.1e}", f"{guess:.1e}" if guess else "") for name, (true, guess) in self.errors.items()]
        return joined(
            [
                *section("Manufactured solution", [shortened(f"{n} = {s}", 200) for n, s in self.solutions.items()]),
                *section("Checks", verdicts),
                *section("Errors", table([("field", "true", "estimated"), *errors]) if errors else []),
                "",
                "Verified." if self.passed else "Not verified.",
            ]
        )

    __str__ = text

    def json(self) -> dict[str, Any]:
        """Plain data for `json.dumps`. An error that is not finite is None."""
        return {
            "passed": self.passed,
            "solutions": self.solutions,
            "checks": [vars(check) | {"faults": list(check.faults)} for check in self.checks],
            "errors": {
                name: {
                    key: e if e is not None and math.isfinite(e) else None
                    for key, e in zip(("true", "estimated"), pair)
                }
                for name, pair in self.errors.items()
            },
        }
