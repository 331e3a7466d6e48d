"""What the names of a problem stand for."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Literal

import sympy as sp

from pinnc.errors import ProblemError, Source
from pinnc.frontend.spelling import RESERVED
from pinnc.frontend.tree import SyntaxNode
from pinnc.geometry.shapes import Shape
from pinnc.symbolic.nodes import symbol
from pinnc.symbolic.outline import outline
from pinnc.system import Definition, System

Kind = Literal["coordinate", "field", "unknown", "table", "let", "shape"]


@dataclass
class Scope:
    """Lets and shapes wait in `pending` until first used, because statements come in any order."""

    kinds: dict[str, Kind] = field(default_factory=dict)
    roles: dict[str, str] = field(default_factory=dict)  # of coordinates, in their order
    regions: list[tuple[str, ...]] = field(default_factory=list)  # coordinates that range over one shape
    arguments: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of fields, unknown functions and tables
    pending: dict[str, SyntaxNode] = field(default_factory=dict)
    definitions: dict[str, Definition] = field(default_factory=dict)
    shapes: dict[str, Shape] = field(default_factory=dict)
    sources: dict[str, Source | None] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, system: System) -> Scope:
        scope = cls(regions=[region.names for region in system.domain.regions])
        scope.roles = {coordinate.name: coordinate.role for coordinate in system.domain.coordinates}
        scope.definitions = {definition.name: definition for definition in system.definitions}
        scope.shapes = dict(system.shapes)
        scope.kinds.update(dict.fromkeys(scope.definitions, "let"))
        scope.kinds.update(dict.fromkeys(scope.shapes, "shape"))
        scope.kinds.update(dict.fromkeys(scope.roles, "coordinate"))
        scope.kinds.update({entry.name: "field" for entry in system.fields})
        scope.kinds.update({entry.name: "unknown" for entry in system.unknowns})
        scope.kinds.update({entry.name: "table" for entry in system.tables})
        for entries in (system.fields, system.unknowns, system.tables):
            scope.arguments.update({entry.name: entry.arguments for entry in entries if entry.arguments})
        return scope

    def declare(self, name: str, kind: Kind, source: Source | None) -> None:
        check_name(name, source)
        if name in self.kinds:
            first = self.sources.get(name)
            where = f" on {first.label}" if first else ""
            cause = f"{name} is declared twice: it is already {self.describe(name)}{where}"
            raise ProblemError(cause, "Remove or rename one of the two.", source)
        self.kinds[name], self.sources[name] = kind, source

    def describe(self, name: str) -> str:
        return f"{'an' if self.kinds[name] == 'unknown' else 'a'} {self.kinds[name]}"

    def named(self, *kinds: Kind) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind in kinds]

    def coordinates(self, *roles: str) -> tuple[str, ...]:
        return tuple(name for name, role in self.roles.items() if role in roles)

    @property
    def space(self) -> tuple[sp.Symbol, ...]:
        return tuple(map(symbol, self.coordinates("space")))

    def written(self, name: str) -> tuple[str, ...]:
        """The arguments that a call spells out: a field's `vary` parameters are left out."""
        hidden = self.coordinates("parameter") if self.kinds[name] == "field" else ()
        return tuple(argument for argument in self.arguments[name] if argument not in hidden)

    def mentioned(self, expression: sp.Basic, *kinds: Kind) -> list[str]:
        """The names of these kinds on which an expression depends."""
        facts = outline(expression)
        names = facts.reads | {variable.name for variable in facts.free}
        return sorted(name for name in names if self.kinds.get(name) in kinds)


def check_name(name: str, source: Source | None) -> None:
    if name in RESERVED:
        raise ProblemError(f"{name} is a reserved word", f"Rename it, for example to {name}0.", source)
    if not re.fullmatch(r"[^\W\d_]\w*", name):
        remedy = "Use letters, digits and underscores, starting with a letter."
        raise ProblemError(f"{name!r} is not a name", remedy, source)
