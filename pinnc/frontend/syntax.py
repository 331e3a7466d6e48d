"""Text to syntax trees, one a statement."""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from functools import cache
from importlib.util import cache_from_source
from itertools import pairwise
from pathlib import Path

import lark
import sympy as sp
from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from pinnc import limits
from pinnc.errors import FileError, ParseError, PinncError, Source
from pinnc.files.atomic import atomic_write
from pinnc.frontend.keywords import OPENERS, Marker
from pinnc.frontend.spelling import KEYWORDS, plain_name, plain_text, suggestion
from pinnc.frontend.tree import SyntaxNode, as_difference, located
from pinnc.frontend.units import is_unit
from pinnc.symbolic.nodes import FUNCTIONS

_STATEMENTS = (
    *("domain", "time", "vary", "shape", "let", "exact", "table", "field", "unknown", "periodic", "data"),
    *("minimize", "maximize", "when", *OPENERS),
)
_UNIT_TOKENS = 12  # enough for J/(kg*m^2*K)
_CLOSERS = {"(": ")", "[": "]"}
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-")
_DERIVATIVES = "Write derivatives as u_x, diff(u, x), grad(u), div(v) or lap(u)."
_RANGES = "Write a range as in `c[i] = 0 for i in 1..20`."
_CHARACTER_HINTS = {
    **dict.fromkeys("∂∇∆", _DERIVATIVES),
    **dict.fromkeys("{}", "Group with ( ), and write vectors and intervals with [ ]."),
    '"': "Close the quotation on the same line.",
    "√": "Write sqrt(...).",
    "∫": "Write integral(expression, s, low, high).",
    "∈": "Write `in`.",
    "|": "Write abs(...) for a magnitude, and `or` between tests.",
    "%": "A comment starts with #. As a unit, write it in brackets: 5 [%].",
    "\\": "A line continues by itself inside brackets. LaTeX is not read.",
    "°": "A unit goes in square brackets after its number: 20 [degC], 45 [deg].",
    ":": "Only an event has a colon: `when y < 0: v := -v`.",
    ".": "Write sin(x) and pi without a module, and a file name in double quotes.",
}


@cache
def _parser() -> Lark:
    package = Path(__file__).parents[1]
    # A wheel has the grammar inside the package, and a checkout beside it.
    folder = package / "grammar" if (package / "grammar").is_dir() else package.parent / "grammar"
    grammar = (folder / "pinnc.lark").read_text(encoding="utf-8")
    # Building the tables takes a fifth of a short command, so they are kept where Python keeps this module's bytecode.
    version = zlib.crc32(f"{lark.__version__}{grammar}{os.path.getmtime(__file__)}".encode())
    if (kept := Path(cache_from_source(__file__)).with_suffix(f".{version:x}.lark")).is_file():
        with kept.open("rb") as stream:
            return Lark.load(stream)
    parser = Lark(grammar, start="line", parser="lalr", lexer="basic", postlex=_KeepEnds(), maybe_placeholders=False)
    with suppress(FileError), atomic_write(kept) as stream:
        parser.save(stream)
    return parser


class _KeepEnds:
    """Lark drops the terminals that no rule uses, unless a postlexer asks for them."""

    always_accept = ("END", "DEGREE")

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        return stream


class _Reader:
    def __init__(self, text: str, file: str, most: int = limits.TEXT) -> None:
        if not isinstance(text, str):
            raise ParseError(f"expected text, not {type(text).__name__}", "Pass a str.")
        with located(Source(file, 1)):
            limits.require(len(text), most, "the count of characters", "Put long lists of numbers in a table.")
        self.text = re.sub(r"\r\n?", "\n", text)
        self.lines = self.text.split("\n")
        self.file = file
        self.statement = ""

    def trees(self, *, has_openers: bool = True) -> list[SyntaxNode]:
        statements = list(self.statements())
        with located(Source(self.file, 1)):
            marker = Marker(statements, self.text, has_openers)
        return [self.tree(tokens, marker) for tokens in statements]

    def source(self, token: Token | UnexpectedCharacters, offset: int = 0) -> Source:
        line, column = token.line or 1, token.column or 1
        return Source(self.file, line, column + offset, self.lines[line - 1], self.statement)

    def statements(self) -> Iterator[list[Token]]:
        tokens: list[Token] = []
        opened: list[Token] = []
        try:
            for token in _parser().lex(plain_text(self.text)):
                if token.type != "END":
                    tokens.append(token)
                    if token in _CLOSERS:
                        opened.append(token)
                    elif token in (")", "]") and opened:
                        opened.pop()
                elif tokens and not opened:
                    yield tokens
                    tokens = []
        except UnexpectedCharacters as error:
            self.statement = ""
            raise stray(error.char, self.source(error)) from None
        if opened:
            raise ParseError(
                f"this {opened[-1]} is never closed", f"Add {_CLOSERS[opened[-1]]}.", self.source(opened[-1])
            )
        if tokens:
            yield tokens

    def tree(self, tokens: list[Token], marker: Marker) -> SyntaxNode:
        gaps = ["", *(" " * (before.end_pos != after.start_pos) for before, after in pairwise(tokens))]
        self.statement = "".join(gap + self.text[token.start_pos : token.end_pos] for gap, token in zip(gaps, tokens))
        start = self.source(tokens[0])
        with located(start):
            tokens = marker.marked(tokens)
        parser = _parser().parse_interactive()
        index = 0
        try:
            for token in tokens:
                parser.feed_token(token)
                index += 1
            tree = parser.feed_eof(tokens[-1])
        except UnexpectedToken as error:
            raise self.unexpected(tokens, index, error.expected) from None
        with located(start):
            node = self.convert(tree, 0)
        return SyntaxNode(node.kind, node.children, source=start)

    def convert(self, tree: Tree | Token, depth: int) -> SyntaxNode:
        if isinstance(tree, Token):
            source = self.source(tree)
            with located(source):
                return SyntaxNode(*_leaf(tree), source)
        limits.require(depth, limits.NESTING, "the nesting of this statement", "Simplify it.")
        children = tuple(self.convert(child, depth + 1) for child in tree.children)
        start = children[0].source if children else None
        if tree.data == "signed" and children[1].kind == "quantity":  # -5 [degC] is above absolute zero
            sign, (number, unit) = children[0], children[1].children
            return SyntaxNode("quantity", (SyntaxNode("signed", (sign, number), source=start), unit), source=start)
        node = SyntaxNode(str(tree.data), children, source=start)
        return as_difference(node) if node.kind == "noise" else node

    def unexpected(self, tokens: list[Token], index: int, expected: set[str]) -> PinncError:
        before = tokens[max(index - 1, 0)]
        token = tokens[index] if index < len(tokens) else None
        source = self.source(token) if token else self.source(before, len(before))
        operand = "NAME" in expected
        if index == 1 and before == "for":
            return ParseError("`for` comes at the end of a statement", _RANGES, self.source(before))
        # A keyword where a name would fit, or one that began a statement and is then used as a name.
        if token in KEYWORDS and operand:
            return _reserved(token, source)
        if index == 1 and before in KEYWORDS and token and token.type not in ("NAME", "NUMBER", "STRING"):
            if before == "data" and token.type == "PRIME":
                return ParseError("a file name goes in double quotes", 'Write data "obs.csv".', source)
            return _reserved(before, self.source(before))
        opened = [word for word in tokens[:index] if word in _CLOSERS]
        if len(opened) <= sum(word in (")", "]") for word in tokens[:index]):
            expected = expected - {"RPAR", "RSQB"}  # LALR offers them wherever an expression can end
        is_counting = any(word.type == "_FOR" for word in tokens[:index])
        if token is None:
            hint = (
                "A line continues only inside brackets." if operand else _RANGES if is_counting else _wanted(expected)
            )
            return ParseError("the statement ends too soon", hint, source)
        if "field" in tokens[:3] and token in ("on", "where"):
            return ParseError(f"unexpected {token}", "Give a field its region as in `field u in shape`.", source)
        if is_counting and not operand:
            return ParseError(f"unexpected {token}", _RANGES, source)
        if token in ("%", "°", ".") or (token == ":" and tokens[0].type != "_WHEN"):
            return stray(token, source)
        if tokens[0].type == "_WHEN" and token == "=":
            return ParseError("unexpected =", "An event tests with < or >, and assigns with :=.", source)
        if token == "=" and before == "=":
            return ParseError("== is not an operator", "An equation has one =, and a test uses < <= > >=.", source)
        if token.type in ("NAME", "NUMBER") and "TIMES" in expected:
            hint = f"Did you mean {before}*{token}?"
            if before.type in ("NUMBER", "RSQB", "RPAR") and (unit := self.unit_at(tokens, index)):
                hint = f"A unit goes in square brackets: {before} [{unit}]. For a product, write {before}*{token}."
            if before == "vector" and index == 1:
                return ParseError("the word `field` is missing", f"Write vector field {token}.", source)
            if before == "modes" and index == 1:
                return ParseError("modes need an eigenvalue", f"Write eigenvalue lambda modes {token}.", source)
            if before in FUNCTIONS:
                hint = f"Did you mean {before}({token})?"
            if index == 1 and before.type == "NAME" and token.type == "NAME":
                hint = suggestion(before, _STATEMENTS, hint)
            return ParseError(f"an operator is missing between {before} and {token}", hint, source)
        hint = _wanted(expected)
        if token in ("and", "or") and "on" in tokens[:index]:
            hint = "Commas list places, as in `on x = 0, x = 1`. A test goes after `where`."
        elif token in ("on", "in") and tokens[0].type in ("_REPORT", "LET"):
            hint = "The place goes inside the brackets, as in max(u on x = 0)."
        elif token.type == "COMPARE" and "in" in tokens[:index]:
            hint = "`in` takes a shape. A test goes after `where`."
        elif token == "=" and "RPAR" in expected:
            hint = "Give a place by position, as in u(0, t), or with `on x = 0`."
        elif token == "," and "RPAR" in expected:
            hint = "Intervals, points and vectors go in square brackets: [0, 1]."
        return ParseError(f"unexpected {token}", hint, source)

    def unit_at(self, tokens: list[Token], index: int) -> str | None:
        """The longest unit that starts at this token, unless the file has a name that is spelled the same."""
        word = re.escape(tokens[index])
        not_names = rf"[\d\])] *{word}|[\d\])] *\[.*?\]|#.*|[*/]{word}"
        if re.search(rf"(?<![\w.]){word}\b", re.sub(not_names, " ", self.text)):
            return None
        ends = [token.end_pos for token in tokens[index : index + _UNIT_TOKENS]]
        return next(filter(is_unit, (self.text[tokens[index].start_pos : end] for end in reversed(ends))), None)


def stray(character: str, source: Source | None) -> ParseError:
    hint = _CHARACTER_HINTS.get(character, "Remove it, or start a comment with #.")
    return ParseError(f"{str(character)!r} is not part of the language", hint, source)


def _reserved(word: str, source: Source) -> ParseError:
    return ParseError(f"{word} is a reserved word", f"If you meant a name, rename it, for example to {word}0.", source)


def _wanted(expected: set[str]) -> str:
    if "NUMBER" in expected:
        return "Expected an expression."
    words = {"NAME": "a name", "STRING": "a file or column name in double quotes", "TIMES": "an operator"}
    words |= {"EQUAL": "=", "IN": "`in`", "FIELD": "`field`", "ELSE": "`else`", "COMMA": "a comma"}
    words |= {"RPAR": ")", "RSQB": "]", "COLON": "a colon"}
    return f"Expected {' or '.join(word for name, word in words.items() if name in expected) or 'the end of the line'}."


def _leaf(token: Token) -> tuple[str, tuple[()], object]:
    text = str(token)
    match token.type:
        case "NUMBER" | "SUPERSCRIPT":
            return "number", (), _number(text.translate(_SUPERSCRIPTS))
        case "NAME" | "SUFFIX":
            text = plain_name(text)
        case "STRING":
            text = text[1:-1].replace('""', '"')
        case "COMPARE":
            text = text.replace("≤", "<=").replace("≥", ">=")
        case "PRIME":
            text = text.replace("″", "''").replace("‴", "'''")
    return token.type.lower(), (), text


def _number(text: str) -> sp.Expr:
    digits, _, exponent = text.lower().removesuffix("j").partition("e")
    length = max(len(digits), len(exponent), abs(float(exponent or 0)))
    limits.require(length, limits.DIGITS, "the count of digits in this number", "Write a moderate number.")
    value = sp.Rational(*Fraction(text.removesuffix("j")).as_integer_ratio())
    return value * sp.I if text.endswith("j") else value


def read_statements(text: str, file: str, most: int = limits.TEXT) -> list[SyntaxNode]:
    """`most` limits the characters."""
    return _Reader(text, file, most).trees()


def read_expression(text: str, file: str = "<expression>", *, equation: bool = False) -> SyntaxNode:
    """One expression. With `equation`, `lhs = rhs` is read as `lhs - rhs`."""
    statements = _Reader(text, file).trees(has_openers=False)
    source = statements[-1].source if statements else Source(file, 1)
    if len(statements) == 1 and [child.kind for child in statements[0].children] == ["sides", "place"]:
        sides, place = statements[0].children
        if not place.children and len(sides.children) == 1:
            return sides.children[0]
        if not place.children and len(sides.children) == 2 and equation:
            return SyntaxNode(
                "sum", (sides.children[0], SyntaxNode("sign", value="-"), sides.children[1]), source=source
            )
    raise ParseError("expected one expression", "Write it alone, as in -alpha*u_x.", source)
