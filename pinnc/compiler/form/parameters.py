"""A problem with `vary` parameters as one without: each becomes a constant, which the solver holds at many values."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from pinnc.compiler.form.fluxes import NoWeakForm
from pinnc.geometry.domain import Place, Plane
from pinnc.symbolic.nodes import At, Partial, Read, symbol
from pinnc.system import System, Unknown


def _names(place: Place) -> set[str]:
    planes = (part for part in (*place.parts, *place.excluded, *place.at) if isinstance(part, Plane))
    tested = () if place.where is None else place.where.free_symbols
    return {plane.name for plane in planes} | {each.name for each in tested}


def without_parameters(system: System) -> System:
    """Every field is a function of all the coordinates."""
    domain, fields = system.domain, {field.name for field in system.fields}
    parameters = [c for c in domain.coordinates if c.role == "parameter"]
    middles = {symbol(c.name): sp.Float((c.low + c.high) / 2) for c in parameters}

    def shortened(read: Read) -> Read:
        slots = dict(zip(domain.names, zip(read.orders, read.point)))
        if any(slots[c.name] != (0, symbol(c.name)) for c in parameters):
            raise NoWeakForm("a line ties together different values of a parameter")
        return Read(read.name, *zip(*map(slots.__getitem__, domain.space)))

    def in_space(expression: sp.Expr) -> sp.Expr:
        if any(each.args[1].has(*middles) for each in expression.atoms(Partial, At)):
            raise NoWeakForm("a line ties together different values of a parameter")
        return expression.xreplace({read: shortened(read) for read in expression.atoms(Read) if read.name in fields})

    if any(c.name in _names(equation.place) for equation in system.equations for c in parameters):
        raise NoWeakForm("a line holds only for some values of a parameter")
    return replace(
        system,
        domain=replace(domain, coordinates=tuple(map(domain.__getitem__, domain.space))),
        fields=tuple(replace(field, arguments=domain.space) for field in system.fields),
        equations=tuple(replace(equation, residual=in_space(equation.residual)) for equation in system.equations),
        unknowns=tuple(Unknown(c.name, (), middles[symbol(c.name)], c.low, c.high) for c in parameters),
        guesses=tuple(replace(guess, value=guess.value.xreplace(middles)) for guess in system.guesses),
        exact=(),
    )
