"""Constructors of SymPy nodes that refuse what would hang SymPy, or would leave it as `zoo` or `nan`.

They are canonical: building a result again from its own arguments gives the same result.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction

import sympy as sp
from sympy.functions.elementary.piecewise import ExprCondPair

from pinnc import limits
from pinnc.errors import ProblemError
from pinnc.symbolic.nodes import FUNCTIONS, Normal, Opaque, Read, Total
from pinnc.symbolic.outline import distinct_nodes, outline

FUNCTION_NAMES = {function: name for name, function in FUNCTIONS.items()}
BESSEL = (sp.besselj, sp.bessely, sp.besseli, sp.besselk)
RELATIONS = {"<": sp.Lt, "<=": sp.Le, ">": sp.Gt, ">=": sp.Ge}
_REVERSED = {sp.Gt, sp.Ge}
_BITS = int(limits.DIGITS * math.log2(10))
_SMALL = 24  # SymPy's rewriting of a function's argument takes time that grows steeply with its size
_RESCALE = "State the problem in units that keep its numbers moderate."


def rational(value: float) -> sp.Expr:
    """A float as the decimal that it prints as, so that 0.1 is 1/10 from every front end."""
    if math.isnan(value):
        raise ProblemError("nan is not a number", "Give a finite value.")
    if math.isinf(value):
        return sp.oo if value > 0 else -sp.oo
    return sp.Rational(*Fraction(repr(float(value))).as_integer_ratio())


def is_infinite(value: sp.Basic) -> bool:
    return value is sp.S.Infinity or value is sp.S.NegativeInfinity


def is_constant(value: sp.Basic) -> bool:
    facts = outline(value)
    return not facts.free and not any(issubclass(kind, Opaque) for kind in facts.kinds)


def numeric(value: sp.Expr) -> complex:
    """The value of a constant."""
    try:
        return value.p / value.q if value.is_Rational else complex(value.evalf(20))
    except OverflowError:
        return math.inf
    except (TypeError, ValueError):
        raise ProblemError("this constant has no value", "Check the arguments of its functions.") from None


def checked(value: sp.Basic) -> sp.Basic:
    facts = outline(value)
    limits.require(facts.size, limits.SIZE, "the size of this expression, with its lets substituted,", "Simplify it.")
    limits.require(facts.depth, limits.DEPTH, "the nesting of this expression", "Simplify it.")
    limits.require(facts.order, limits.ORDER, "the order of this derivative", "Write a system of lower order.")
    limits.require(facts.bits / _BITS * limits.DIGITS, limits.DIGITS, "the count of digits in this number", _RESCALE)
    if facts.kinds & {type(sp.nan), type(sp.zoo)}:
        raise ProblemError("this is undefined, like 1/0 or log(0)", "Check the values that go into it.")
    return value


def _finite(value: sp.Expr) -> sp.Expr:
    checked(value)
    _refuse_infinity([value])
    if outline(value).kinds & _REVERSED:  # SymPy took a function into the branches of a Piecewise
        return canonical(value)
    numbers = [node for node in distinct_nodes(value) if node.is_Rational] if outline(value).bits > 1000 else []
    for number in [*numbers, value] if is_constant(value) else numbers:
        limits.require(abs(numeric(number)), limits.MAGNITUDE, "the magnitude of this number", _RESCALE)
    return value


def _refuse_infinity(operands: Sequence[sp.Expr]) -> None:
    if any(map(is_infinite, operands)):
        raise ProblemError(
            "this is infinite, and there is no arithmetic on inf",
            "inf can be the end of an interval, a limit of an integral, or a place, as in u(inf).",
        )


def _require_short(numbers: Sequence[int]) -> None:
    digits = sum(math.log10(abs(number)) for number in numbers if number)
    limits.require(digits, 10 * limits.DIGITS, "the count of digits in these numbers together", _RESCALE)


def add(*terms: sp.Expr) -> sp.Expr:
    _refuse_infinity(terms)
    _require_short(list({term.as_coeff_Mul()[0].q for term in terms}))
    return _finite(sp.Add(*terms))


def multiply(*factors: sp.Expr) -> sp.Expr:
    if len(factors) == 2 and factors[0] is sp.S.NegativeOne and is_infinite(factors[1]):
        return -factors[1]
    _refuse_infinity(factors)
    _require_short([number.p * number.q for number in (factor.as_coeff_Mul()[0] for factor in factors)])
    return _finite(sp.Mul(*factors))


def negative(value: sp.Expr) -> sp.Expr:
    return multiply(sp.S.NegativeOne, value)


def subtract(left: sp.Expr, right: sp.Expr) -> sp.Expr:
    return add(left, negative(right))


def _require_exponent(exponent: sp.Expr) -> None:
    constant = [term for term in sp.Add.make_args(exponent) if is_constant(term)]
    limits.require(abs(sum(map(numeric, constant))), limits.EXPONENT, "this exponent", "Check the powers in this line.")


def power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    _refuse_infinity([base, exponent])
    if base is sp.E:
        return apply(sp.exp, exponent)
    _require_exponent(exponent)
    if base.is_Rational and base.p == 1 and base.q > 1:  # as SymPy writes it inside a product
        base, exponent = 1 / base, negative(exponent)
    numbers: list[sp.Expr] = []
    others: list[sp.Expr] = []
    for factor in sp.Mul.make_args(base):
        if factor.is_Pow:
            _require_exponent(factor.exp * exponent)
        elif isinstance(factor, sp.exp):
            _require_logarithms(factor.exp * exponent)
        (numbers if factor.as_base_exp()[0].is_Rational and is_constant(factor) else others).append(factor)
    number = sp.Mul(*numbers)
    if exponent.is_Rational and number not in (0, 1, -1):
        # SymPy takes powers of numbers exactly, and factors them for a root: 12^0.123456789 would never end.
        bits = outline(number).bits
        exact = (
            bits * abs(exponent) < _BITS / 2 if exponent.q == 1 else exponent.q <= 12 and bits * abs(exponent.p) < 256
        )
        if not exact:
            size = _finite(sp.Float(abs(number).evalf(30), 30) ** exponent)
            return multiply(rational(float(size)), power(sp.Mul(sp.sign(number), *others), exponent))
    result = sp.Pow(base, exponent)
    return _finite(result if _is_plain(result) else sp.Pow(base, exponent, evaluate=False))


def _require_logarithms(argument: sp.Expr) -> None:
    """SymPy turns exp(n*log(b)) into b^n."""
    for term in sp.Add.make_args(argument):
        if sp.log in outline(term).kinds and is_constant(term):
            _require_exponent(term.as_coeff_Mul()[0])


def _is_plain(value: sp.Expr) -> bool:
    """False if SymPy's rewriting brought in a function that the language lacks, such as cot."""
    functions = [kind for kind in outline(value).kinds if issubclass(kind, sp.Function | sp.AccumBounds)]
    return all(kind in FUNCTION_NAMES or kind is sp.Piecewise for kind in functions)


def apply(function: type, *arguments: sp.Expr) -> sp.Expr:
    if function in (sp.Min, sp.Max):
        return _extreme(function, arguments)
    _refuse_infinity(arguments)
    first = arguments[0]
    facts = outline(first)
    if function in BESSEL:
        if not is_constant(first):
            raise ProblemError("the order of a Bessel function must be a constant", "It comes first: besselj(0, x).")
        limits.require(abs(numeric(first)), limits.EXPONENT, "the order of this Bessel function")
    elif function is sp.gamma and is_constant(first):
        limits.require(abs(numeric(first)), 171, "the argument of gamma", _RESCALE)
    elif function is sp.exp:
        _require_logarithms(first)
    elif function in (sp.Heaviside, sp.DiracDelta, sp.atan2):
        require_real(arguments, FUNCTION_NAMES[function])
    if function is sp.DiracDelta and not facts.free:
        raise ProblemError("delta of a constant has no meaning", "Give it a coordinate, as in delta(x - 1/2).")
    # These four multiply out the powers and products in their argument.
    expands = function in (sp.re, sp.im, sp.conjugate, sp.Abs) and (sp.Pow in facts.kinds or facts.depth > 4)
    result = function(*arguments, evaluate=facts.size <= _SMALL and not expands and function is not sp.DiracDelta)
    return _finite(result if _is_plain(result) else function(*arguments, evaluate=False))


def require_real(values: Sequence[sp.Expr], what: str) -> None:
    for value in values:
        imaginary = (
            numeric(value).imag
            if is_constant(value)
            else any(sp.I in sp.Mul.make_args(term) for term in sp.Add.make_args(value))
        )
        if imaginary:
            raise ProblemError(f"{what} needs real values", "Take re, im or abs first.")


def _extreme(function: type, arguments: Sequence[sp.Expr]) -> sp.Expr:
    _refuse_infinity(arguments)
    require_real(arguments, FUNCTION_NAMES[function])
    flat = {part for value in arguments for part in (value.args if value.func is function else [value])}
    if constants := sorted(filter(is_constant, flat), key=lambda value: (numeric(value).real, value.sort_key())):
        flat = flat - set(constants) | {constants[0 if function is sp.Min else -1]}
    return checked(function(*flat, evaluate=False))


def compare(operator: str, left: sp.Expr, right: sp.Expr) -> sp.Basic:
    """Always with `<` or `<=`, so that a test has one form whichever way round it was written."""
    if operator.startswith(">"):
        operator, left, right = operator.replace(">", "<"), right, left
    require_real([left, right], "a comparison")
    if left == right:
        return sp.true if operator == "<=" else sp.false
    if is_infinite(left) or is_infinite(right):
        return sp.true if left is -sp.oo or right is sp.oo else sp.false
    if is_constant(left) and is_constant(right):
        gap = numeric(right).real - numeric(left).real
        return sp.true if gap > 0 or (gap == 0 and operator == "<=") else sp.false
    return checked(RELATIONS[operator](left, right, evaluate=False))


def connect(connective: type, *tests: sp.Basic) -> sp.Basic:
    """`And` or `Or`. SymPy's own constructors look for contradictions, which is slow."""
    neutral, decisive = (sp.true, sp.false) if connective is sp.And else (sp.false, sp.true)
    flat = {part for test in tests for part in (test.args if test.func is connective else [test])} - {neutral}
    if decisive in flat:
        return decisive
    if len(flat) < 2:
        return flat.pop() if flat else neutral
    return checked(connective(*sp.ordered(flat), evaluate=False))


def negate(test: sp.Basic) -> sp.Basic:
    if test.is_Relational:
        return compare({"<": ">=", "<=": ">", ">": "<=", ">=": "<"}[test.rel_op], *test.args)
    if isinstance(test, sp.And | sp.Or):
        return connect(sp.Or if isinstance(test, sp.And) else sp.And, *map(negate, test.args))
    return sp.Not(test)


def choose(*branches: tuple[sp.Expr, sp.Basic]) -> sp.Expr:
    """The value of the first branch whose test holds. The last test is `true`."""
    kept: list[tuple[sp.Expr, sp.Basic]] = []
    for value, test in branches:
        _refuse_infinity([value])
        if test is sp.true:
            kept += [pair.args for pair in value.args] if isinstance(value, sp.Piecewise) else [(value, test)]
            break
        if test is not sp.false:
            kept.append((value, test))
    if len({value for value, _ in kept}) == 1:
        return kept[0][0]
    # Made directly, because SymPy would rewrite the tests.
    return checked(sp.Basic.__new__(sp.Piecewise, *(sp.Basic.__new__(ExprCondPair, *pair) for pair in kept)))


def rebuild(node: sp.Basic, arguments: Sequence[sp.Basic]) -> sp.Basic:
    """`node.func(*arguments)` through the constructors above."""
    if node.is_Add:
        return add(*arguments)
    if node.is_Mul:
        return multiply(*arguments)
    if node.is_Pow:
        return power(*arguments)
    if node.is_Relational:
        return compare(node.rel_op, *arguments)
    if isinstance(node, sp.And | sp.Or):
        return connect(type(node), *arguments)
    if isinstance(node, sp.Not):
        return negate(*arguments)
    if isinstance(node, sp.Piecewise):
        return choose(*(pair.args for pair in arguments))
    if isinstance(node, ExprCondPair):
        return sp.Basic.__new__(ExprCondPair, *arguments)
    if type(node) in FUNCTION_NAMES:
        return apply(type(node), *arguments)
    return checked(node.func(*arguments))


def canonical(node: sp.Basic) -> sp.Basic:
    """A small expression that was made with SymPy's own constructors, as these would have made it."""
    if node.is_Float:
        return rational(float(node))
    if not node.args or isinstance(node, Read | Normal | Total):
        return node
    return rebuild(node, [canonical(argument) for argument in node.args])
