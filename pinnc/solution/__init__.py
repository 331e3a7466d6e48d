"""A trained solution: evaluating it, measuring it against `exact` lines, saving and loading it."""

from pinnc.solution.solution import Solution

__all__ = ["Solution"]
