"""Checks every line of a problem that has a unit, and finds the units in which its names are shown."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import PureWindowsPath

import numpy as np

from pinnc.errors import ProblemError
from pinnc.frontend import units
from pinnc.frontend.capitals import respelled
from pinnc.frontend.declarations import entries, range_names
from pinnc.frontend.dimension_inference import Inference
from pinnc.frontend.dimensions import PLAIN, Dimension, of_name, of_unit, spelled
from pinnc.frontend.expressions import Evaluator
from pinnc.frontend.metric import angles_of
from pinnc.frontend.repetition import expand_expression
from pinnc.frontend.syntax import read_expression
from pinnc.frontend.temperatures import Temperatures, has_offset
from pinnc.frontend.tree import SyntaxNode, located
from pinnc.system import Measurements, Unit

_BARE = "A number other than 0 needs its unit, as in 20 [degC]."


def has_unit(node: SyntaxNode) -> bool:
    return any(each.kind == "unit" for each in node.walk())


class Dimensions:
    def __init__(self, evaluator: Evaluator, statements: Sequence[SyntaxNode]) -> None:
        self._inference, self._scope, self._statements = Inference(evaluator), evaluator.scope, statements
        self._written: dict[str, str] = {}
        self._bare: dict[str, Dimension] = {}  # of the columns that have no unit
        self._respelled: dict[str, str] = {}  # the units of columns that are read in other capitals
        self._spellings = dict.fromkeys(
            each.value for node in statements for each in node.walk() if each.kind == "unit"
        )
        # The lines with units fix the dimensions, so that a line that lacks one takes the blame.
        for node in sorted(statements, key=lambda node: (not node.all("range"), not has_unit(node))):
            with located(node.source):
                self._statement(node)
        for name in angles_of(self._scope.frame):
            node = SyntaxNode("name", value=name, source=self._scope.sources[name])
            self._inference.require("an angle", PLAIN, node)
        self._require_no_mismatch()
        if any(map(has_offset, self._spellings)):
            temperatures = Temperatures(self._inference)
            for node in statements:
                temperatures.check(node)
            self._inference.mismatches.clear()  # it has looked at parts out of their context

    def _statement(self, node: SyntaxNode) -> None:
        infer = self._inference
        for child in node.children:
            match child.kind:
                case "range":
                    self._range(child)
                case "binding" if node.kind == "shape":
                    infer.shape(child.children[0].children[0])
                case "binding" if node.kind != "let":
                    infer.require(child.name, infer.named(child.name)[0], child.children[1])
                case "binding" if not child.children[0].names():
                    infer.named(child.name)
                case "reported":
                    if unit := child.find("unit"):
                        with located(unit.source):
                            infer.require(f"[{unit.value}]", of_unit(unit.value), child.children[-1])
                        self._written[child.name] = unit.value
                    infer.named(child.name)
                case "sought":
                    self._statement(child)
                case "start" | "bounds":
                    infer.require(node.name, of_name(node.name), child.children[0])
                case "sides" | "assignment":
                    self._sides(child.children)
                case "place":
                    infer.place(child)
                case "where" | "within":
                    infer.place(SyntaxNode("place", (child,)))
                case _ if node.kind in ("event", "objective"):
                    infer.of(child)

    def _sides(self, sides: Sequence[SyntaxNode]) -> None:
        """Lists that are written out are compared entry by entry. In `min(a, b) = 0` only signs are."""
        first, *rest = sides
        is_extreme = first.kind == "call" and str(first.children[0].value).lstrip("_") in ("min", "max")
        if is_extreme and len(first.children) > 3 and all(self._inference.of(side) is None for side in rest):
            for argument in first.children[1:-1]:
                self._inference.of(argument)
            return
        are_lists = all(side.kind == "vector" for side in sides)
        for group in zip(*(side.children for side in sides)) if are_lists else [sides]:
            self._inference.alike("the sides of this line", group)

    def _range(self, node: SyntaxNode) -> None:
        infer, names, extent = self._inference, range_names(node), node.children[1]
        is_box = extent.kind == "call" and extent.children[0].value in ("rectangle", "box")
        for name, part in zip(names, extent.children[1:] if is_box else [extent] * len(names)):
            dimension = infer.shape(part) if node.names() and not is_box else infer.of(part)
            infer.same(f"{name} needs {{}}, but this has {{}}", part, of_name(name), dimension)
            if unit := next((text for text in self._units_in(part, set()) if of_unit(text) == dimension), None):
                self._written[name] = unit

    def _units_in(self, node: SyntaxNode, seen: set[str]) -> Iterator[str]:
        for each in node.walk():
            if each.kind == "unit":
                yield each.value
            elif each.kind == "name" and each.value in self._scope.pending and each.value not in seen:
                seen.add(each.value)
                yield from self._units_in(self._scope.pending[each.value], seen)

    def _text(self, dimension: Dimension) -> str:
        text = spelled(self._inference.equations.reduced(dimension))
        return f"the dimension of {text}" if text else "no dimension"

    def _require_no_mismatch(self) -> None:
        for sentence, first, second, source in self._inference.mismatches:
            texts = self._text(first), self._text(second)
            remedy = _BARE if "no dimension" in texts else "Check for a missing factor, or a wrong unit."
            raise ProblemError(sentence.format(*texts), remedy, source)

    def _column(self, name: str) -> Dimension:
        scope = self._scope
        if name not in scope.kinds and (tables := [t for t in scope.named("table") if name in scope.arguments[t]]):
            return self._inference.slot(tables[0], name) if len(tables) == 1 else None
        return self._inference.of(expand_expression(read_expression(name), scope))

    def convert(self, name: str, unit: str, values: np.ndarray, is_in_capitals: bool) -> np.ndarray:
        """A column of data in SI."""
        dimension = self._column(name)
        if not unit:
            self._bare[name] = dimension
            return values
        own = self._inference.equations.reduced(dimension) or {}
        is_known = self._inference.equations.is_known(dimension)
        powers = tuple(own.get(base, Fraction(0)) for base in units.BASE_UNITS) if is_known else None
        written, unit = unit, respelled(unit, powers, self._spellings, is_in_capitals)
        if unit != written:
            self._respelled[written] = unit
        sentence = f"{name} has {{}}, but its column is in {unit}, which has {{}}"
        self._inference.same(sentence, SyntaxNode("name"), dimension, of_unit(unit))
        self._require_no_mismatch()
        scale, offset, _ = units.conversion(unit)
        return values * float(scale) + float(offset)

    def check_noise(self, measured: Sequence[Measurements]) -> None:
        for node in (node for node in self._statements if node.kind == "data"):
            names = [each.name for each in measured if each.source == node.source and not each.is_relative]
            for level in (level for clause in node.all("noise") for level in clause.children):
                *observed, amount = level.children if level.kind == "pair" else [level]
                if amount.kind not in ("percent", "string"):
                    is_tree = bool(observed) and observed[0].kind != "label"
                    columns = map(self._column, [each.value for each in observed] or names)
                    for dimension in [self._inference.of(observed[0])] if is_tree else columns:
                        self._inference.require("this noise", dimension, amount)
        self._require_no_mismatch()

    def notes(self) -> Iterator[str]:
        files = [PureWindowsPath(file).name for file in self._scope.files]
        if files and not self._written.keys() & {*self._scope.coordinates("space")}:
            yield f"The numbers in {files[0]} are taken as metres. If they are not, put a unit after its name."
        yield from (f"The unit {written} of a column is read as {unit}." for written, unit in self._respelled.items())
        others = [text for text in self._spellings if units.conversion(text)[:2] != (1, 0)]
        for name, dimension in self._bare.items():
            own = self._inference.equations.reduced(dimension)
            if own and (text := next((text for text in others if of_unit(text) == own), None)):
                remedy = f'If it is in {text}, head it "{name} ({text})".'
                yield f"The column of {name} has no unit, and is read in {spelled(own)}. {remedy}"

    def shown(self) -> dict[str, Unit]:
        """A coordinate or a report as it was written, and any other name in SI, if its dimension is known."""
        infer, scope = self._inference, self._scope
        functions = {node.name for _, node in entries(self._statements, "let") if node.children[0].names()}
        names = [
            name for name in scope.named("coordinate", "field", "vector", "unknown", "let") if name not in functions
        ]
        dimensions = {name: infer.equations.reduced(infer.named(name)[0]) for name in names}
        found = {name: Unit(spelled(each)) for name, each in dimensions.items() if infer.equations.is_known(each)}
        return found | {name: units.unit_of(text) for name, text in self._written.items()}
