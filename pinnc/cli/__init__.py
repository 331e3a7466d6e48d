"""The `pinnc` command."""

from pinnc.cli.process import main, run

__all__ = ["main", "run"]
