"""Likely slips in names and calls, each with its remedy."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

import sympy as sp

from pinnc.errors import PinncError, ProblemError
from pinnc.frontend.builtins import BUILTINS
from pinnc.frontend.scope import Scope
from pinnc.frontend.spelling import nearest
from pinnc.frontend.tree import SyntaxNode

_ELSEWHERE = {"trace": "tr", "eye": "identity", "Id": "identity", "avg": "mean", "average": "mean"}  # other spellings


def undeclared(scope: Scope, name: str, others: Iterable[str]) -> PinncError:
    known = [*scope.kinds, *others]
    base, _, suffix = name.rpartition("_")
    pairs = [(name[:cut], name[cut:]) for cut in range(1, len(name)) if name[:cut] in known and name[cut:] in known]
    if name in BUILTINS:
        return ProblemError(
            f"{name} is a function, and has no value by itself", f"Call it, or declare `let {name} = ...`."
        )
    if members := scope.members.get(name.partition("[")[0]):
        return ProblemError(f"{name} is not declared", f"The family runs from {members[0]} to {members[-1]}.")
    if name in ("polar", "cylindrical", "spherical"):
        return ProblemError(f"{name} is not declared", f"Name the coordinates without brackets, as in `{name} r, ...`.")
    if name == "I" and scope.named("vector"):
        return ProblemError("I is not declared", "The unit matrix is `identity`. For a constant, add `let I = ...`.")
    if name == "sum":
        return ProblemError("sum needs a range", "Write sum(a(n) for n in 1..10).")
    if name == "boundary":
        return ProblemError("boundary is a place, not a value", "Write `... on boundary`.")
    if scope.kinds.get(base) in ("field", "vector") and suffix:
        cause = f"{name} is not a derivative of {base}: {suffix} does not spell coordinates"
        return ProblemError(
            cause, f"The coordinates are {', '.join(scope.roles)}. For a constant, add `let {name} = ...`."
        )
    remedy = f"Declare it: `let {name} = ...` for a value, `unknown {name}` to find it, or `field {name}`."
    if name in ("e", "i", "j"):
        remedy = f"The only constants are pi and inf: write exp(1) or 1j. {remedy}"
    elif close := nearest(name, known) or (len(name) > 2 and nearest(name, BUILTINS)):
        remedy = f"Did you mean {close}?"
    if name in _ELSEWHERE:
        remedy = f"Did you mean {_ELSEWHERE[name]}? {remedy}"
    if name[0] == "d" and scope.kinds.get(name[1:]) in ("field", "coordinate"):
        remedy = "Write a derivative as u_x or diff(u, x)."
    if pairs and len(name) < 5:
        remedy = f"Did you mean {'*'.join(pairs[0])}?"
    return ProblemError(f"{name} is not declared", remedy)


def check_count(label: str, slots: Sequence[sp.Symbol], count: int) -> None:
    if count != len(slots):
        names = [slot.name for slot in slots]
        shown = "" if any(name.startswith("_") for name in names) else f" ({', '.join(names)})"
        cause = f"{label} takes {len(slots)} argument{'s' * (len(slots) > 1)}{shown}, not {count}"
        raise ProblemError(cause, "Give one value for each, leaving out `vary` parameters.")


def check_no_field(scope: Scope, label: str, point: Sequence[sp.Expr]) -> None:
    """u(1 - u) is a product that lacks its star."""
    ends = {name for _, formula in scope.ends for name in scope.mentioned(formula, "field")}
    if any(set(scope.mentioned(entry, "field")) - ends for entry in point):
        remedy = f"To multiply, write {label}*(...). A place or a delay may depend only on coordinates and unknowns."
        raise ProblemError(f"{label} is read at a place that depends on a field", remedy)


def check_order(
    label: str, slots: Sequence[sp.Symbol], arguments: Sequence[SyntaxNode], coordinates: Collection[str]
) -> None:
    for slot, argument in zip(slots, arguments):
        if argument.kind == "name" and argument.value in coordinates and argument.value != slot.name:
            remedy = f"The order is {label}({', '.join(slot.name for slot in slots)})."
            raise ProblemError(f"{argument.value} is in the slot of {slot}", remedy, argument.source)
