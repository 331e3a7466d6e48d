"""Solves a Form on polynomials over a partition, in one loop: solve, estimate, mark, refine."""
