"""A trained solution: evaluating it, measuring it against `exact` lines, saving and loading it."""

from pinnc.solution.base import BaseSolution

__all__ = ["BaseSolution"]
