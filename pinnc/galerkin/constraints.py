"""Conditions that are one number each, such as `p(0, 0) = 0` or `integral(u) = 0`, as rows of the system.

They fix what the equations leave free. Each has a multiplier, a force that must turn out to be zero.
"""

from __future__ import annotations

import numpy as np

from pinnc.compiler.form.form import Form
from pinnc.compiler.probe import rule_columns
from pinnc.galerkin.space import Space
from pinnc.geometry.levels import Array
from pinnc.graph.calculus import known_part, partials
from pinnc.graph.nodes import Node
from pinnc.graph.program import Program, evaluate, lay_out, rule_axes, rules_in
from pinnc.partition.quadrature import Panels

_ORDER = 64  # of the rule for an integral of known functions


class Constraints:
    """`rows @ weights + offsets` should vanish."""

    def __init__(self, form: Form, space: Space) -> None:
        self._form, self._space = form, space
        self.rows = np.zeros((len(form.constraints), len(space), len(form.fields), space.size))
        for row, statement in zip(self.rows, form.constraints):
            for leaf, slope in partials(statement.placed).items():
                row[:, form.fields.index(leaf.data[0])] += self._functional(statement.placed, leaf, slope)
        self.offsets = np.array([self._known(known_part(statement.placed)) for statement in form.constraints])

    def _known(self, node: Node) -> float:
        axes = rule_axes([node])
        columns = lay_out({}, rule_columns(rules_in([node]), self._form.problem.domain, _ORDER), axes)
        return float(np.sum(Program([node], axes=axes).on(columns)[0]))

    def _functional(self, residual: Node, leaf: Node, slope: Node) -> Array:
        """`slope * leaf` for each function of each cell."""
        space, orders = self._space, leaf.data[1]
        if leaf.variables:
            [rule], parts = rules_in([residual]), []
            for samples in space.inside:
                columns = {rule.column(name): samples.panels.points[..., i] for i, name in enumerate(self._form.names)}
                parts.append((samples, evaluate(slope, columns | {rule.column("weight"): 1.0})[..., None]))
            return space.integrals(parts, orders)[:, 0]
        point = np.array([[arg.data for arg in leaf.args]])
        at = space.samples(Panels(point[None], np.ones((1, 1))), space.partition.locate(point), space.degree)
        return space.integrals([(at, np.full((1, 1, 1), self._known(slope)))], orders)[:, 0]
