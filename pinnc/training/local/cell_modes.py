"""A problem with `modes` on cells."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pinnc.galerkin.loop import Iterate
from pinnc.galerkin.modal import Modal
from pinnc.training.candidate import Candidate, Failure
from pinnc.training.convergence import ROUGH
from pinnc.training.local.cell_pieces import finished, piece_of
from pinnc.training.local.cells import CellSolver
from pinnc.training.result import Pieces

_COMPLEX = Failure(
    "some of these eigenvalues are complex, and `modes` finds only real ones",
    "Ask for fewer modes, or remove the terms that damp or circulate.",
)
_CONTINUUM = Failure(
    "did not converge: the modes nearest the guess do not settle, as when they belong to a continuum",
    "On an infinite interval only bound states can be found. Give a guess beside the lowest, as in `~ -1`, or ask for "
    "fewer modes.",
)


class ModesOnCells(CellSolver):
    loop: Modal
    kind = Modal

    def _attempt(self, iterate: Iterate) -> Candidate:
        modes, errors, [unknown] = self.loop.modes, self._errors(iterate), self.form.problem.unknowns
        members = [finished(mode.iterate, errors, self.session.options.passing) for mode in modes]
        values = [float(mode.iterate.constants[0]) for mode in modes]
        pieces = [
            piece_of(self.form, iterate.problem.space, polynomials, {unknown.name: value}, self.session.backend)
            for (polynomials, _, _), value in zip(members, values)
        ]
        errors = np.max([own for _, own, _ in members], 0)
        first = self._of(pieces[0], iterate, errors, modes[0].iterate.estimate.units, {unknown.name: values[0]})
        return replace(
            first,
            modes=tuple(Pieces((piece,)) for piece in pieces),
            eigenvalues=tuple(values),
            eigenvalue_errors=tuple(float(mode.error) for mode in modes),
            failure=_COMPLEX if self.loop.is_complex else first.failure,
            doubt=_CONTINUUM if self.form.stretching.tails and not first.error < ROUGH else first.doubt,
            is_obstructed=self.loop.is_complex or first.is_obstructed,
        )
