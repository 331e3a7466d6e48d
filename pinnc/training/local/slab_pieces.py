"""From the slabs of a march to a piece of a solution."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pinnc.ansatz import Ansatz, Input, Network
from pinnc.compiler.evolution.corrections import Correction, corrected
from pinnc.compiler.statements import FAR
from pinnc.galerkin.space import Space
from pinnc.geometry.levels import Array
from pinnc.graph import nodes
from pinnc.graph.calculus import Function
from pinnc.graph.nodes import Node, Read, bucket, lookup, read, select, variable
from pinnc.runtime.arrays import Library
from pinnc.runtime.polynomials import Polynomials
from pinnc.runtime.slabs import Slabs
from pinnc.runtime.weights import Weights
from pinnc.slabs.trajectory import Slab, Trajectory
from pinnc.training.local.cell_pieces import place_of
from pinnc.training.result import Piece

IN_SPACE, LUMPED = "slabs", "lumped"  # the names of the networks
_FADE = 0.25  # of the cells on a side: the depth in which a correction fades


def _all_slabs(path: Trajectory) -> list[Slab]:
    """Fields that have come to rest stay as they are."""
    if not path.is_at_rest:
        return path.slabs
    last = path.slabs[-1]
    at_end = np.zeros((last.lumped.shape[1],) * 2)
    at_end[0] = np.sqrt(2.0 * np.arange(len(at_end)) + 1)
    cells = np.einsum("pq,mq...->mp...", at_end, last.cells) if last.space else last.cells
    far = last.end + 2 * FAR * path.evolution.time.reach
    return [*path.slabs, last._replace(start=last.end, end=far, cells=cells, lumped=at_end @ last.lumped)]


def _mesh(space: Space, first: Space, outputs: int) -> Polynomials:
    """With the implicit surfaces in the order that the first mesh has."""
    locator, own, wanted = space.partition.locator, space.partition.implicit, first.partition.implicit
    if own != wanted:
        plain = locator.walls.shape[2] - len(own)
        columns = [*range(plain), *(plain + own.index(each) if each in own else -1 for each in wanted)]
        locator = replace(locator, walls=np.pad(locator.walls, [(0, 0), (0, 0), (0, 1)])[..., columns])
    return Polynomials(locator, space.centres, space.frames, space.cell_degrees, outputs)


def _width(path: Trajectory, correction: Correction, clock: Node) -> Node | float:
    if correction.axis == path.evolution.time.name:
        return path.slabs[0].end - path.slabs[0].start
    assert path.evolution.form is not None
    axis, meshes, widths = path.evolution.form.names.index(correction.axis), path.meshes, []
    for [slab, *_] in meshes:
        assert slab.space is not None
        low, high = (end[:, axis] for end in slab.space.partition.bounds)
        widths.append(_FADE * (high - low)[(low == correction.end) | (high == correction.end)].min())
    if len(set(widths)) == 1:
        return float(widths[0])
    joints = np.array([*(slabs[0].start for slabs in meshes), path.reached])
    index = bucket(clock, nodes.Numbers(IN_SPACE, joints.tobytes()))
    return lookup(index, nodes.Numbers(IN_SPACE, np.array(widths).tobytes()))


def piece_of(path: Trajectory, backend: Library, changes: Array | None = None) -> Piece:
    """`changes` has a row of changes of the nudged constants for each row of the spread."""
    evolution, slabs, form = path.evolution, _all_slabs(path), path.evolution.form
    time, joints = evolution.time.name, np.array([evolution.start, *(slab.end for slab in slabs)])
    clock, degree = evolution.direction * variable(time), slabs[0].lumped.shape[1] - 1
    lumped = [name for name in evolution.names[evolution.spatial :] if name in evolution.problem.quantities]
    functions: dict[str, Function] = {name: ((), read(f"{LUMPED}:{name}")) for name in evolution.constants}
    networks, kernels, parts = [], dict[str, Slabs](), [path.constants]

    def add(name: str, fields: list[str], space: tuple[str, ...], features: list[Node], place: list[Node]) -> None:
        outputs = tuple(f"{name}:{field}" for field in fields)
        networks.append(Network(name, (*space, time), tuple(map(Input, (*features, variable(time)))), outputs))
        for field, output in zip(fields, outputs):
            body = read(output, [0] * (len(space) + 1), [*place, clock])
            functions[field] = evolution.problem.quantities[field].arguments, body

    if form and (first := slabs[0].space):
        levels = [surface.level for surface in first.partition.implicit]
        place = [place_of(form, c) for c in form.problem.domain.coordinates]
        add(IN_SPACE, form.fields, form.names, [*map(variable, form.names), *levels], place)
        runs = path.meshes
        meshes = tuple(_mesh(run[0].space or first, first, len(form.fields) * (degree + 1)) for run in runs)
        counts = [*map(len, runs)]
        counts[-1] += path.is_at_rest
        kernels[IN_SPACE] = Slabs(joints, degree, len(form.fields), meshes, tuple(counts))
        parts += [np.moveaxis(slab.cells, 1, 3).reshape(len(path.constants), -1) for slab in slabs]
    if lumped:
        add(LUMPED, lumped, (), [], [])
        kernels[LUMPED] = Slabs(joints, degree, len(lumped))
        parts += [slab.lumped[..., : len(lumped)].mT.reshape(len(path.constants), -1) for slab in slabs]

    def skipped(leaf: Read, is_near: Node) -> Node:
        if not leaf.name.startswith(IN_SPACE):
            return leaf
        return leaf.with_args(
            [*leaf.args[:-1], select(is_near, leaf.args[-1], kernels[IN_SPACE].before - joints[-1] + joints[0])]
        )

    functions = corrected(evolution, functions, lambda each: _width(path, each, clock), skipped)
    functions = {name: functions[name] for name in (*evolution.constants, *evolution.declared)}
    vectors = np.concatenate(parts, 1)
    scalars = tuple(f"{LUMPED}:{name}" for name in evolution.constants)
    spread = None if changes is None else backend.array(changes / path.nudges @ (vectors[1:] - vectors[0]))
    return Piece(
        Ansatz(functions, tuple(networks), scalars), Weights(scalars, dict(kernels), backend.array(vectors[0])), spread
    )
