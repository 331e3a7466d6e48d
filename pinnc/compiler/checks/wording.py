"""Phrases that the checks share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from pinnc.geometry.domain import Domain


def listed(words: Iterable[str]) -> str:
    *first, last = dict.fromkeys(words)
    return f"{', '.join(first)} and {last}" if first else last


def counted(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'s' * (count > 1)}"


def written(name: str) -> str:
    """The field of which `re(h)` or `im(h)` is a part."""
    return name.partition("(")[2][:-1] or name


def spot(domain: Domain, points: Mapping[str, np.ndarray], index: int | np.integer) -> str:
    return ", ".join(f"{name} = {points[name][index] + 0.0:.6g}" for name in domain.names if name in points)
