"""Dataclasses to JSON and back, guided by their annotations. Nothing in a file chooses what is built."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

# For a type that is no dataclass or container: its conversion in one direction.
Converters = Mapping[Any, Callable[[Any], Any]]


@cache
def _members(kind: Any) -> dict[str, Any]:
    """Those whose names start with an underscore are caches."""
    hints = get_type_hints(kind)
    return {member.name: hints[member.name] for member in fields(kind) if not member.name.startswith("_")}


def _item_kinds(kind: Any, count: int) -> tuple[Any, ...]:
    kinds = get_args(kind)
    return kinds[:1] * count if kinds[-1] is ... else kinds


def _required(kind: Any) -> Any:
    [required] = set(get_args(kind)) - {NoneType}
    return required


def encode(kind: Any, value: Any, special: Converters) -> Any:
    origin = get_origin(kind)
    if kind in special:
        return special[kind](value)
    if origin is UnionType:
        return None if value is None else encode(_required(kind), value, special)
    if origin is tuple:
        return [encode(each, item, special) for each, item in zip(_item_kinds(kind, len(value)), value, strict=True)]
    if origin in (dict, Mapping):
        return {key: encode(get_args(kind)[1], item, special) for key, item in value.items()}
    if is_dataclass(kind) and isinstance(kind, type):
        return {name: encode(each, getattr(value, name), special) for name, each in _members(kind).items()}
    if kind is float and not math.isfinite(value):
        return str(float(value))  # JSON has no number for it
    return kind(value)


def decode(kind: Any, data: Any, special: Converters) -> Any:
    origin = get_origin(kind)
    if kind in special:
        return special[kind](data)
    if origin is UnionType:
        return None if data is None else decode(_required(kind), data, special)
    if origin is tuple:
        items = _of_type(list, data)
        return tuple(
            decode(each, item, special) for each, item in zip(_item_kinds(kind, len(items)), items, strict=True)
        )
    if origin in (dict, Mapping):
        return {key: decode(get_args(kind)[1], item, special) for key, item in _of_type(dict, data).items()}
    if is_dataclass(kind) and isinstance(kind, type):
        return kind(
            **{name: decode(_members(kind)[name], item, special) for name, item in _of_type(dict, data).items()}
        )
    return float(data) if kind is float and data in ("inf", "-inf", "nan") else _of_type(kind, data)


def _of_type(kind: Any, data: Any) -> Any:
    if type(data) is not kind:
        raise TypeError(f"{type(data).__name__} stands in place of {kind.__name__}")
    return data
