"""Keyword arguments as training options."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from pinnc.errors import OptionError
from pinnc.frontend.spelling import suggestion
from pinnc.training.options import Options


def options_from(keywords: Mapping[str, Any]) -> Options:
    """None stands for the default."""
    names = [field.name for field in fields(Options)]
    for name in keywords:
        if name not in names:
            raise OptionError(f"{name} is not an option", suggestion(name, names, f"They are {', '.join(names)}."))
    return Options(**{name: value for name, value in keywords.items() if value is not None})
