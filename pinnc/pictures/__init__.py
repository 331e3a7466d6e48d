"""Matplotlib figures of solutions and of problems."""

from pinnc.pictures.canvas import check_output
from pinnc.pictures.problem import plot_problem
from pinnc.pictures.solution import plot_solution

__all__ = ["check_output", "plot_problem", "plot_solution"]
