"""Saved solutions. A file holds what the compiler derived, so that improving a pass cannot change its numbers."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, BinaryIO

import numpy as np
import sympy as sp
import torch
from torch import Tensor

from pinnc import __version__
from pinnc.errors import FileError, PinncError, Source
from pinnc.files.atomic import atomic_write
from pinnc.frontend.printing import expression_text, to_text
from pinnc.frontend.resolve import resolve
from pinnc.frontend.syntax import read_statements
from pinnc.frontend.text import parse_expression
from pinnc.graph.nodes import Array, Node, Rule
from pinnc.runtime.kernel import Kernel
from pinnc.runtime.modes import Modes
from pinnc.runtime.perceptron import Perceptron
from pinnc.solution.archive import read_archive, write_archive
from pinnc.solution.consistency import check
from pinnc.solution.graphs import GraphWriter, read_graph
from pinnc.solution.records import decode, encode
from pinnc.symbolic.nodes import Held, Total, symbol
from pinnc.system import System
from pinnc.training.result import Result

FORMAT = 1
KERNELS: dict[str, type] = {"modes": Modes, "perceptron": Perceptron}


@dataclass(frozen=True)
class _Problem:
    text: str
    files: dict[str, dict[str, np.ndarray]]
    sources: tuple[Source | None, ...]  # of the equations, as the user wrote them
    notes: tuple[str, ...]


def save(system: System, result: Result, path: str | os.PathLike[str]) -> None:
    with atomic_write(path) as stream:
        write(system, result, stream)


def write(system: System, result: Result, stream: BinaryIO) -> None:
    arrays: list[np.ndarray] = []

    def array(values: np.ndarray) -> int:
        arrays.append(values)
        return len(arrays) - 1

    def rule(value: Any) -> list[str | None]:
        """A place is stored as an integral over it, since the language has words for every place."""
        space = sp.Tuple(*map(symbol, system.domain.space))
        return [value.name, value.place and expression_text(Total(sp.S.One, space, Held(value.place)), system)]

    def kernel(value: Kernel) -> list[Any]:
        [name] = (name for name, kind in KERNELS.items() if type(value) is kind)
        return [name, encode(type(value), value, special)]

    special: dict[Any, Any] = {
        np.ndarray: array,
        Tensor: lambda values: array(values.detach().cpu().numpy()),
        Array: cache(lambda table: [table.name, array(table.values)]),
        Rule: rule,
        Kernel: kernel,
    }
    graph = special[Node] = GraphWriter(special)
    problem = _Problem(*to_text(system), tuple(equation.source for equation in system.equations), system.notes)
    document = {
        "format": FORMAT,
        "pinnc": __version__,
        "problem": encode(_Problem, problem, special),
        "result": encode(Result, result, special),
        "nodes": graph.entries,
    }
    write_archive(stream, document, arrays)


def load(path: str | os.PathLike[str]) -> tuple[System, Result]:
    name = os.fspath(path)
    try:
        stream = open(name, "rb")  # noqa: SIM115 (a failure to open is told apart from damage)
    except (OSError, ValueError) as error:
        cause = f"cannot read {name}: {getattr(error, 'strerror', None) or error}"
        raise FileError(cause, "Give a file that `pinnc solve -o` or `Solution.save` wrote.") from None
    with stream:
        return read(stream, name)


def read(stream: BinaryIO, name: str) -> tuple[System, Result]:
    try:
        document, arrays = read_archive(stream)
        version = decode(int, document["format"], {})
        if version == FORMAT:
            return _contents(document, dict(enumerate(arrays)))
    except Exception as error:  # damage shows as any error at all, from any library on the way
        detail = " ".join((error.cause if isinstance(error, PinncError) else str(error)).split())[:200]
        remedy = "Give a file that `pinnc solve -o` or `Solution.save` wrote, or solve the problem again."
        raise FileError(f"{name} is damaged, or is not a saved solution ({detail})", remedy) from error
    raise FileError(f"{name} has format {version}, and this pinnc reads format {FORMAT}", "Install a newer pinnc.")


def _contents(document: Any, arrays: dict[int, np.ndarray]) -> tuple[System, Result]:
    """Each array is handed out once, so that a small file cannot stand for a large solution."""

    @cache
    def table(name: str, index: int) -> Array:
        return Array(decode(str, name, {}), arrays.pop(index).tobytes())

    @cache
    def rule(name: str, integral: str | None) -> Rule:
        places = [held.value for held in parse_expression(integral, system)[0].atoms(Held)] if integral else [None]
        return Rule(decode(str, name, {}), *places)

    special: dict[Any, Any] = {
        np.ndarray: arrays.pop,
        Tensor: lambda index: torch.tensor(arrays.pop(index)),
        Array: lambda entry: table(*entry),
        Rule: lambda entry: rule(*entry),
        Kernel: lambda entry: decode(KERNELS[entry[0]], entry[1], special),
    }
    system = _system(decode(_Problem, document["problem"], special))
    special[Node] = read_graph(document["nodes"], special).__getitem__
    result = decode(Result, document["result"], special)
    check(system, result)
    return system, result


def _system(problem: _Problem) -> System:
    statements = read_statements(problem.text, "<saved>")
    for statement in (each for each in statements if each.kind in ("data", "table")):
        # The front end would look for it on the disk.
        if (file := statement.children[statement.kind == "table"].value) not in problem.files:
            raise ValueError(f"{file} is missing")
    system = resolve(statements, file="<saved>", folder=None, let={}, data=problem.files)
    equations = (replace(each, source=source) for each, source in zip(system.equations, problem.sources, strict=True))
    return replace(system, equations=tuple(equations), notes=problem.notes)
