"""The trained model, with its constraints, for `torch.export` and for ONNX. Each is checked before it is written."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, BinaryIO

import numpy as np
import torch
from torch.export import ExportedProgram

from pinnc.errors import OptionError, Unsupported
from pinnc.export.frozen import Frozen
from pinnc.export.operations import Portable, Traceable
from pinnc.solution import BaseSolution
from pinnc.solution.accuracy import even_points, relative_error
from pinnc.solution.points import Columns

AGREEMENT = 1e-6  # the largest relative error of a model against the solution; round-off is usually all there is
_TRACED, _CHECKED = 7, 256  # points


def _traced(model: Frozen, points: Columns) -> ExportedProgram:
    example = tuple(torch.tensor(column[:_TRACED]) for column in points.values())
    count = torch.export.Dim("points")
    with torch.enable_grad():  # networks keep to plain torch only for weights that are being differentiated
        program = torch.export.export(model, example, dynamic_shapes=(tuple({0: count} for _ in example),))
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # it has the paths of this machine, and the file is passed on
    return program


def _check(solution: BaseSolution, points: Columns, outputs: Mapping[str, Any], runner: str) -> None:
    for name in solution.functions:
        expected = solution[name](**points)
        found = outputs[f"re({name})"] + 1j * outputs[f"im({name})"] if np.iscomplexobj(expected) else outputs[name]
        finite = np.isfinite(expected)
        if finite.any() and not (error := relative_error(found[finite], expected[finite])) <= AGREEMENT:
            cause = f"in {runner}, the exported {name} differs from the solution by {error:.1e} of its variation"
            raise Unsupported(cause, "Export it in another format.")


def write_pt2(solution: BaseSolution, stream: BinaryIO) -> None:
    points = even_points(solution.window, _CHECKED)
    program = _traced(Frozen(solution, Traceable()), points)
    for weights in program.parameters():
        weights.requires_grad_(False)
    outputs = program.module()(*map(torch.tensor, points.values()))
    _check(solution, points, {name: values.numpy() for name, values in outputs.items()}, "torch")
    torch.export.save(program, stream)


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter remarks on packages that are not installed and on its own internals."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)


def write_onnx(solution: BaseSolution, stream: BinaryIO) -> None:
    if missing := [name for name in ("onnx", "onnxscript", "onnxruntime") if find_spec(name) is None]:
        raise OptionError(f"export to ONNX needs {', '.join(missing)}", "Install the extra: pip install 'pinnc[onnx]'")
    import onnxruntime

    points, model = even_points(solution.window, _CHECKED), Frozen(solution, Portable())
    titles = [*model.titles.values()]
    with _quiet():
        # The optimizer drops terms and factors that are merely close to 0 and 1.
        converted = torch.onnx.export(
            _traced(model, points), input_names=[*points], output_names=titles, optimize=False, verbose=False
        )
    assert converted is not None
    for node in converted.model.graph.all_nodes():
        node.metadata_props.clear()  # the exporter traces again, and records its stack
    content = converted.model_proto.SerializeToString()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3  # errors
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    _check(solution, points, dict(zip(titles, session.run(titles, points))), "ONNX Runtime")
    stream.write(content)
