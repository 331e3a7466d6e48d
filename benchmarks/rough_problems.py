"""Random steady problems with known solutions, on the shapes and materials that the solver on cells is for.

Most have a re-entrant corner, without which a smooth solution would be found by one network first.
Where a solution is singular it is a classical one, and only the data on the far sides come from it. The others are
manufactured.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator
from scipy.optimize import brentq

SQUARE = "domain x in [-1, 1], y in [-1, 1]"
PLANE_STRAIN = (
    "field u, v; let mu = E/(2*(1 + nu)), lam = E*nu/((1 + nu)*(1 - 2*nu))\n"
    "let sx(a, b) = [lam*(diff(a, x) + diff(b, y)) + 2*mu*diff(a, x), mu*(diff(a, y) + diff(b, x))]\n"
    "let sy(a, b) = [mu*(diff(a, y) + diff(b, x)), lam*(diff(a, x) + diff(b, y)) + 2*mu*diff(b, y)]\n"
    "let traction = [dot(sx(u, v), normal), dot(sy(u, v), normal)]; div(sx(u, v)) = 0; div(sy(u, v)) = 0"
)
FLOW = "field u, v, p; Re*(u*u_x + v*u_y) + p_x = lap(u); Re*(u*v_x + v*v_y) + p_y = lap(v); u_x + v_y = 0"
NOTCHED = "domain (x, y) in rectangle([-1, 1], [-1, 1]) - rectangle([0, 1], [-1, 0])"
CHIPPED = "domain (x, y) in rectangle([-1, 1], [-1, 1]) - rectangle([0.7, 1], [-1, -0.7])"
# Polar coordinates at the corner of NOTCHED, with the angle from 0 to 3*pi/2.
AT_NOTCH = "let R = sqrt(x^2 + y^2), A = atan2(-x - y, y - x) + 3*pi/4"


@dataclass(frozen=True)
class Rough:
    text: str
    foci: list = field(default_factory=list)  # points near which the error may gather
    is_manufactured: bool = False  # its sources and data are yet to be made to suit its `exact` lines


FAMILIES: dict[str, Callable[[Generator], Rough]] = {}


def family(make: Callable[[Generator], Rough]) -> Callable[[Generator], Rough]:
    FAMILIES[make.__name__.replace("_", " ")] = make
    return make


def between(rng: Generator, low: float, high: float) -> float:
    """Evenly in the logarithm, with two digits."""
    return float(f"{math.exp(rng.uniform(math.log(low), math.log(high))):.2g}")


def wave(rng: Generator, names: str = "xy") -> str:
    first, second = (" + ".join(f"{rng.uniform(-size, size):.2f}*{x}" for x in names) for size in (3, 1))
    return f"(sin({first} + {rng.uniform(0, 3):.1f}) + exp({second})/2)"


def polygon(points: np.ndarray) -> str:
    return f"polygon({', '.join(map(str, np.asarray(points, float).tolist()))})"


class Frame:
    """Coordinates X and Y, turned, scaled and moved, with polar ones R and A."""

    def __init__(self, turn: float, origin: tuple[float, float] = (0, 0), size: float = 1.0) -> None:
        c, s, (x, y) = math.cos(turn), math.sin(turn), map(float, origin)
        self.origin, self._matrix = (x, y), size * np.array([[c, s], [-s, c]])
        self.lets = (
            f"let X = ({c}*(x - {x}) + {s}*(y - {y}))/{size}, Y = ({c}*(y - {y}) - {s}*(x - {x}))/{size}\n"
            "let R = sqrt(X^2 + Y^2), A = atan2(Y, X)"
        )

    def polygon(self, points: object) -> str:
        return polygon(np.array(points) @ self._matrix + self.origin)

    def sector(self, start: float, stop: float, radius: float) -> str:
        angles = np.linspace(start, stop, 5)
        return self.polygon([[0, 0], *radius * np.column_stack([np.cos(angles), np.sin(angles)])])


def any_frame(rng: Generator) -> Frame:
    return Frame(rng.uniform(0, 2 * math.pi), rng.uniform(-0.3, 0.3, 2).round(2))


def _wedge(rng: Generator, frame: Frame, size: float = 1.0, is_round: bool = False) -> tuple[str, float]:
    """A domain between the angles -H and H, whose two sides there are called `notch`."""
    half, (x, y) = rng.uniform(0.6, 0.98) * math.pi, frame.origin
    square = f"rectangle([{x - size}, {x + size}], [{y - size}, {y + size}])"
    outer = f"disk([{x}, {y}], {size})" if is_round else square
    notch = frame.sector(half, 2 * math.pi - half, 2)
    return f"shape notch = {notch}; domain (x, y) in {outer} - notch\n{frame.lets}; let H = {half}\n", half


def _held_at_notch(name: str = "u", value: str = "0") -> str:
    return f"{name} = {value} on notch; {name} = U on boundary except notch; exact {name} = U"


CORNER = "R^(pi/(2*H))*cos(pi*A/(2*H))"


@family
def cold_notch(rng: Generator) -> Rough:
    text, _ = _wedge(rng, frame := any_frame(rng), is_round=rng.random() < 0.5)
    return Rough(f"{text}let U = {CORNER}; lap(u) = 0; {_held_at_notch()}", [frame.origin])


@family
def insulated_notch(rng: Generator) -> Rough:
    text, _ = _wedge(rng, frame := any_frame(rng))
    lines = "lap(u) = 0; dn(u) = 0 on notch; dn(u) + u = dn(U) + U on boundary except notch; exact u = U"
    return Rough(f"{text}let U = R^(pi/(2*H))*sin(pi*A/(2*H)); {lines}", [frame.origin])


@family
def mixed_notch(rng: Generator) -> Rough:
    lines = "u = 0 on y = 0; dn(u) = 0 on x = 0; u = U on boundary except x = 0, y = 0; exact u = U"
    solution = f"R^(1/3)*sin(A/3) + {rng.uniform(-1, 1):.1f}*R^(5/3)*sin(5*A/3)"
    return Rough(f"{NOTCHED}; {AT_NOTCH}; let U = {solution}; lap(u) = 0; {lines}", [(0, 0)])


@family
def part_of_a_side(rng: Generator) -> Rough:
    c = round(rng.uniform(-0.8, 0.8), 2)
    return Rough(
        f"domain x in [-1, 1], y in [0, 1]; let U = ((x - {c})^2 + y^2)^(1/4)*sin(atan2(y, x - {c})/2); lap(u) = 0\n"
        f"u = 0 on y = 0 where x > {c}; dn(u) = 0 on y = 0 where x < {c}; u = U on boundary except y = 0; exact u = U",
        [(c, 0)],
    )


@family
def part_of_an_arc(rng: Generator) -> Rough:
    """The half plane of the last, mapped to a disk by w = i(1 - z)/(1 + z), and cut off short of the pole."""
    return Rough(
        f"shape rim = disk([0, 0], 1); domain (x, y) in rim & rectangle([{rng.uniform(-0.5, 0.5):.2f}, 2], [-2, 2])\n"
        "let a = 2*y/((1 + x)^2 + y^2), b = (1 - x^2 - y^2)/((1 + x)^2 + y^2)\n"
        "let U = (a^2 + b^2)^(1/4)*sin((pi/2 - atan2(a, b))/2); lap(u) = 0; u = 0 on rim where y > 0\n"
        "dn(u) = 0 on rim where y < 0; u = U on boundary except rim; exact u = U",
        [(1, 0)],
    )


@family
def chequerboard(rng: Generator) -> Rough:
    """Kellogg (1974). The contrast is cot(pi*g/4)^2, from 3 to 160."""
    frame = Frame(rng.choice([0, rng.uniform(0, 1.5)]), rng.uniform(-0.3, 0.3, 2).round(2))
    return Rough(
        f"{SQUARE}; {frame.lets}; let g = {between(rng, 0.1, 0.7)}, s = pi/4 - pi/(2*g), B = atan2(-Y, -X) + pi\n"
        "let upper = cos((pi/2 - s)*g)*cos((A - pi/4)*g) if X > 0 else cos(pi*g/4)*cos((A - pi + s)*g)\n"
        "let lower = cos(s*g)*cos((B - 5*pi/4)*g) if X < 0 else cos(pi*g/4)*cos((B - 3*pi/2 - s)*g)\n"
        "let U = R^g*(upper if Y > 0 else lower), k = 1/tan(pi*g/4)^2 if X > 0 and Y > 0 or X < 0 and Y < 0 else 1\n"
        "div(k*grad(u)) = 0; u = U on boundary; exact u = U",
        [frame.origin],
    )


@family
def wedge_of_metal(rng: Generator) -> Rough:
    frame, half, contrast = any_frame(rng), rng.uniform(0.2, 1.3), between(rng, 3, 1e6)
    rest = math.pi - half

    def imbalance(a: float) -> float:
        return contrast * math.sin(a * half) * math.cos(a * rest) + math.sin(a * rest) * math.cos(a * half)

    a = brentq(imbalance, 0.3, 1, xtol=1e-15)
    return Rough(
        f"{SQUARE}; shape metal = {frame.sector(-half, half, 3)}; {frame.lets}; let a = {a}\n"
        f"let U = R^a*({math.cos(a * rest) / math.cos(a * half)}*cos(a*A) if inside(metal) else cos(a*atan2(Y, -X)))\n"
        f"div(({contrast} if inside(metal) else 1)*grad(u)) = 0; u = U on boundary; exact u = U",
        [frame.origin],
    )


def _two_materials(rng: Generator, domain: str, level: str, along: str = "0", names: str = "xy") -> Rough:
    """The solution vanishes with the level, but for a part that does not vary across it."""
    return Rough(
        f"{domain}; let k = {between(rng, 1e-6, 1e6)} if {level} > 0 else 1, W = ({level})*{wave(rng, names)}\n"
        f"let V = {along}; div(k*grad(u)) = lap(W) + k*lap(V); u = W/k + V on boundary; exact u = W/k + V"
    )


@family
def straight_joint(rng: Generator) -> Rough:
    frame = Frame(rng.choice([0, rng.uniform(0, 3), 1e-3]), rng.uniform(-0.5, 0.5, 2).round(2))
    return _two_materials(rng, f"{SQUARE}; {frame.lets}", "X", "cos(2*Y)")


@family
def curved_joint(rng: Generator) -> Rough:
    a, b = rng.uniform(0.3, 0.9, 2).round(2)
    levels = [f"1 - (x/{a})^2 - (y/{b})^2", f"y - {a}*sin(3*x)", f"x*y - {a}/10", f"{b}^4 - x^4 - y^4"]
    return _two_materials(rng, SQUARE, rng.choice(levels))


@family
def layers(rng: Generator) -> Rough:
    level = f"sin({rng.uniform(4, 12):.1f}*x + 1)"
    on_a_line = rng.random() < 0.4
    return _two_materials(rng, *(("domain x in [0, 3]", level, "0", "x") if on_a_line else (SQUARE, level, "y^2")))


@family
def round_inclusion(rng: Generator) -> Rough:
    frame, a, k = any_frame(rng), between(rng, 0.02, 0.6), between(rng, 1e-6, 1e6)
    return Rough(
        f"{SQUARE}; {frame.lets}; shape core = disk({[*frame.origin]}, {a}); let k = {k}\n"
        f"let U = 2*X/(1 + k) if inside(core) else X*(1 + (1 - k)/(1 + k)*{a}^2/R^2)\n"
        "div((k if inside(core) else 1)*grad(u)) = 0; u = U on x = -1; dn(u) = dn(U) on boundary except x = -1\n"
        "exact u = U",
        [frame.origin],
    )


@family
def thin_coating(rng: Generator) -> Rough:
    return Rough(
        f"domain (x, y) in disk([0, 0], 1) - disk([0, 0], 0.3); let b = 0.6 + {between(rng, 1e-3, 3e-2)}\n"
        f"let R = sqrt(x^2 + y^2), c = {between(rng, 1e-4, 1e3)}\n"
        "let U = log(R/0.6) if R < 0.6 else log(R/0.6)/c if R < b else log(b/0.6)/c + log(R/b)\n"
        "div((c if 0.6 < R < b else 1)*grad(u)) = 0; u = U on boundary; exact u = U"
    )


def _conduction(rng: Generator, domain: str, solution: str = "", names: str = "xy") -> Rough:
    condition = rng.choice(["u = 0", "dn(u) + 3*u = 0", "dn(u) = 0"])
    text = f"{domain}; lap(u) = u; {condition} on boundary; exact u = {solution or wave(rng, names)}"
    return Rough(text, is_manufactured=True)


@family
def thin_arms(rng: Generator) -> Rough:
    w, frame = between(rng, 1e-3, 3e-2), Frame(rng.choice([0, rng.uniform(0, 1.5)]))
    return _conduction(rng, f"domain (x, y) in {frame.polygon([[0, 0], [1, 0], [1, w], [w, w], [w, 1], [0, 1]])}")


@family
def thin_ring(rng: Generator) -> Rough:
    ring = f"disk([0, 0], 1) - disk([0, 0], {1 - between(rng, 2e-3, 5e-2)})"
    return _conduction(rng, f"domain (x, y) in {ring} + rectangle([0.9, 1.2], [-0.1, 0.1])")


@family
def tiny_hole(rng: Generator) -> Rough:
    frame, a = any_frame(rng), between(rng, 1e-5, 1e-2)
    return Rough(
        f"shape hole = disk({[*frame.origin]}, {a}); {CHIPPED} - hole\n"
        f"{frame.lets}; let U = log(R/{a})/10 + X*(1 - {a}^2/R^2); lap(u) = 0; u = 0 on hole\n"
        "u = U on boundary except hole; exact u = U",
        [frame.origin],
    )


@family
def narrow_gap(rng: Generator) -> Rough:
    """Two electrodes, in bipolar coordinates."""
    centre, turn = 0.3 + between(rng, 1e-5, 1e-2), rng.choice([0, rng.uniform(0, 1.5)])
    x, y = centre * math.cos(turn), centre * math.sin(turn)
    return Rough(
        f"shape one = disk([{x}, {y}], 0.3); shape two = disk([{-x}, {-y}], 0.3); {Frame(turn).lets}\n"
        f"{CHIPPED} - one - two; let c = {math.sqrt(centre**2 - 0.09)}\n"
        f"let U = log(((X + c)^2 + Y^2)/((X - c)^2 + Y^2))/{2 * math.acosh(centre / 0.3)}\n"
        "lap(u) = 0; u = 1 on one; u = -1 on two; u = U on boundary except one, two; exact u = U",
        [(0, 0)],
    )


@family
def tangent_circles(rng: Generator) -> Rough:
    a = round(rng.uniform(0.2, 0.45), 2)
    shapes = [f"disk([0, 0], 1) - disk([0.6*{1 - a}, 0.8*{1 - a}], {a})"]
    shapes += [f"rectangle([-1, 1], [-1, 1]) - disk([{a}, 0], {a}) - disk([-0.3, 0], 0.3)"]
    shapes += [f"rectangle([-1, 1], [-1, 1]) - disk([0.1, {1 - a}], {a})"]
    return _conduction(rng, f"domain (x, y) in ({rng.choice(shapes)}) - rectangle([-2, -0.7], [-2, 0.1])")


@family
def sharp_tip(rng: Generator) -> Rough:
    w = between(rng, 2e-3, 5e-2)
    points = [[-0.5, -0.3], [0, -0.3], [0, -w], [1, 0], [0, w], [0, 0.3], [-0.5, 0.3]]
    return _conduction(rng, f"domain (x, y) in {any_frame(rng).polygon(points)}")


@family
def star(rng: Generator) -> Rough:
    count = rng.integers(6, 16)
    angles, radii = 2 * np.pi * (np.arange(count) + rng.uniform(0, 0.8, count)) / count, rng.uniform(0.3, 1, count)
    points = (radii * [np.cos(angles), np.sin(angles)]).T.round(rng.choice([1, 3]))
    return _conduction(rng, f"domain (x, y) in {polygon(points)}")


@family
def overlapping_shapes(rng: Generator) -> Rough:
    def part() -> str:
        (x, y), (a, b) = rng.uniform(-0.8, 0.8, 2).round(1), rng.uniform(0.15, 0.5, 2).round(1)
        box = f"rectangle([{x} - {a}, {x} + {a}], [{y} - {b}, {y} + {b}])"
        return rng.choice([f"disk([{x}, {y}], {a})", f"ellipse([{x}, {y}], [{a}, {b}])", box])

    return _conduction(rng, f"domain (x, y) in disk([0, 0], 0.8) + {part()} + {part()} - {part()} - {part()}")


@family
def implicit_region(rng: Generator) -> Rough:
    a = round(rng.uniform(0.1, 0.3), 2)
    tests = [f"x^2 + y^2 < (0.6 + {a}*cos(5*atan2(y, x)))^2", f"y < {a}*sin(6*x)", f"x^4 + y^4 < 0.9 and x*y < {a}"]
    return _two_materials(rng, f"{SQUARE} where {rng.choice(tests)}", "x - 0.1")


def _elastic(rng: Generator, most: float) -> str:
    return f"let E = {rng.choice([1, 2e11])}, nu = 0.5 - {between(rng, 0.5 - most, 0.25)}; {PLANE_STRAIN}"


@family
def plate_with_a_hole(rng: Generator) -> Rough:
    """Kirsch (1898)."""
    return Rough(
        "domain (x, y) in rectangle([0, 1], [0, 1]) - hole - rectangle([0.7, 1], [0.7, 1])\n"
        f"shape hole = disk([0, 0], a); {_elastic(rng, 0.4999)}\n"
        f"{Frame(0).lets}; let a = {between(rng, 0.05, 0.5)}, q = a/R, kappa = 3 - 4*nu\n"
        "let U = ((kappa + 1)*(1/q + 2*q)*cos(A) + 2*(q - q^3)*cos(3*A))/1000\n"
        "let V = (((kappa - 3)/q + 2*q*(1 - kappa))*sin(A) + 2*(q - q^3)*sin(3*A))/1000\n"
        "traction = 0 on hole; u = 0 on x = 0; v = 0 on y = 0; u_y + v_x = 0 on x = 0, y = 0\n"
        "traction = [dot(sx(U, V), normal), dot(sy(U, V), normal)] on boundary except hole, x = 0, y = 0\n"
        "exact u = U; exact v = V",
        [(0, 0)],
    )


@family
def elastic_notch(rng: Generator) -> Rough:
    """The opening mode of Williams (1952)."""
    text, half = _wedge(rng, frame := Frame(0))
    a = brentq(lambda a: math.sin(2 * a * half) + a * math.sin(2 * half), 0.49, 0.95, xtol=1e-15)
    return Rough(
        f"{text}{_elastic(rng, 0.49)}; let a = {a}, kappa = 3 - 4*nu, Q = a*cos(2*H) + cos(2*a*H)\n"
        "let U = R^a*((kappa + Q)*cos(a*A) - a*cos((a - 2)*A)), V = R^a*((kappa - Q)*sin(a*A) + a*sin((a - 2)*A))\n"
        "traction = 0 on notch; [u, v] = [U, V] on boundary except notch; exact u = U; exact v = V",
        [frame.origin],
    )


@family
def slender_beam(rng: Generator) -> Rough:
    h = between(rng, 3e-3, 5e-2)
    return Rough(
        f"domain (x, y) in rectangle([0, 1], [-{h}, {h}]) + rectangle([0, {h}], [-3*{h}, 3*{h}])\n"
        f"{_elastic(rng, 0.4)}; let w = 1 - cos(2*x); [u, v] = 0 on x = 0; traction = 0 on boundary except x = 0\n"
        "exact u = -y*w_x; exact v = w + nu/(1 - nu)*y^2*w_xx/2",
        is_manufactured=True,
    )


# Stokes flow round a corner of 3*pi/2, and so the deflection of a plate that is clamped there.
BIHARMONIC = (
    f"{NOTCHED}; {AT_NOTCH}; let a = 0.54448373678246393, c = cos(3*pi*a/2)\n"
    "let f(s) = c*(sin((1 + a)*s)/(1 + a) - sin((1 - a)*s)/(1 - a)) - cos((1 + a)*s) + cos((1 - a)*s)\n"
    "let S = R^(1 + a)*f(A)"
)


@family
def flow_round_a_corner(rng: Generator) -> Rough:
    y = round(rng.uniform(-0.5, 0.5), 1)
    return Rough(
        f"{BIHARMONIC}; let Re = 0; {FLOW}; [u, v] = 0 on x = 0, y = 0\n"
        "let P = -R^(a - 1)*((1 + a)^2*f'(A) + f'''(A))/(1 - a); [u, v] = curl(S) on boundary except x = 0, y = 0\n"
        f"p(-0.5, {y}) = subs(P, [x, y], [-0.5, {y}]); exact u = S_y; exact v = -S_x; exact p = P",
        [(0, 0)],
    )


@family
def wake(rng: Generator) -> Rough:
    """Kovasznay (1948), with a corner cut from the domain."""
    cut = rng.choice(["rectangle([0.3, 1], [-0.5, 0.1])", "polygon([0, -0.5], [0.8, -0.5], [0.3, 0.2])"])
    return Rough(
        f"domain (x, y) in rectangle([-0.5, 1], [-0.5, 0.5]) - {cut}; let Re = {between(rng, 5, 100)}; {FLOW}\n"
        "let m = Re/2 - sqrt(Re^2/4 + 4*pi^2), U = 1 - exp(m*x)*cos(2*pi*y), V = m/(2*pi)*exp(m*x)*sin(2*pi*y)\n"
        "[u, v] = [U, V] on boundary; p(0, 0.3) = 0; exact u = U; exact v = V; exact p = Re*(1 - exp(2*m*x))/2"
    )


@family
def flow_with_an_outlet(rng: Generator) -> Rough:
    return Rough(
        "domain (x, y) in rectangle([-1, 1], [-0.5, 0.5]) - disk([-0.3, 0], 0.2) - rectangle([0.4, 1], [-1, -0.2])\n"
        f"let Re = {between(rng, 1, 30)}, S = 2*y + {wave(rng)}/4; {FLOW}; [u, v] = 0 on boundary except x = 1\n"
        f"[u_x - p, v_x] = 0 on x = 1; exact u = S_y; exact v = -S_x; exact p = {wave(rng)}",
        is_manufactured=True,
    )


@family
def clamped_corner(rng: Generator) -> Rough:
    return Rough(
        f"{BIHARMONIC}; let W = {between(rng, 1e-4, 1)}*S; lap(lap(w)) = 0; w = 0 on x = 0, y = 0\n"
        "dn(w) = 0 on x = 0, y = 0; w = W on boundary except x = 0, y = 0\n"
        "dn(w) = dn(W) on boundary except x = 0, y = 0; exact w = W",
        [(0, 0)],
    )


@family
def plate(rng: Generator) -> Rough:
    domain = rng.choice(["disk([0, 0], 1)", "polygon([-1, -1], [1, -0.8], [0.9, 1], [-0.7, 0.8])"])
    return Rough(
        f"shape hole = rectangle([-0.2, 0.3], [-0.3, 0.1]); domain (x, y) in {domain} - hole; lap(lap(w)) = 0\n"
        f"w = 0 on boundary; dn(w) = 0 on hole; {rng.choice(['dn', 'lap'])}(w) = 0 on boundary except hole\n"
        f"exact w = {wave(rng)}",
        is_manufactured=True,
    )


@family
def waves_at_a_notch(rng: Generator) -> Rough:
    text, _ = _wedge(rng, frame := any_frame(rng))
    return Rough(
        f"{text}complex field u; let k = {between(rng, 3, 20)}, a = pi/(2*H), U = besselj(a, k*R)*cos(a*A)\n"
        "lap(u) + k^2*u = 0; u = 0 on notch; dn(u) - 1j*k*u = dn(U) - 1j*k*U on boundary except notch; exact u = U",
        [frame.origin],
    )


@family
def standing_waves(rng: Generator) -> Rough:
    return Rough(
        f"{NOTCHED}; {any_frame(rng).lets}; let k = {between(rng, 5, 30)}; lap(u) + k^2*u = 0\n"
        "u = cos(k*X) on boundary; exact u = cos(k*X)"
    )


@family
def outflow_layer(rng: Generator) -> Rough:
    return Rough(
        f"{NOTCHED}; let e = {between(rng, 1e-5, 1e-2)}, U = exp((x - 1)/e) + exp((y - 1)/(2*e)) + sin(x - 2*y)\n"
        "u_x + u_y/2 - e*lap(u) = 5*e*sin(x - 2*y); u = U on boundary; exact u = U",
        [(1, None), (None, 1)],
    )


@family
def reaction_layer(rng: Generator) -> Rough:
    return Rough(
        f"shape hole = disk([-0.4, 0.4], 0.3); {NOTCHED} - hole; let e = {between(rng, 3e-3, 5e-2)}\n"
        "e^2*lap(u) = u; u = 0 on boundary; exact u = exp((0.3 - sqrt((x + 0.4)^2 + (y - 0.4)^2))/e) + x*y",
        is_manufactured=True,
    )


@family
def nonlinear_conductor(rng: Generator) -> Rough:
    """By Kirchhoff's transform."""
    text, _ = _wedge(rng, frame := any_frame(rng))
    lines = f"let U = log(1 + {between(rng, 1, 100)}*{CORNER}); div(exp(u)*grad(u)) = 0; {_held_at_notch()}"
    return Rough(text + lines, [frame.origin])


@family
def radiation(rng: Generator) -> Rough:
    return Rough(
        f"{NOTCHED} - disk([-0.4, 0.4], 0.2); let k = {between(rng, 1, 100)}*(1 + T/1000); div(k*grad(T)) = 0\n"
        f"k*dn(T) + 5e-8*T^4 = 0 on boundary; exact T = 700 + 150*{wave(rng)}",
        is_manufactured=True,
    )


@family
def odd_units(rng: Generator) -> Rough:
    size = float(rng.choice([1e-6, 1e-3, 1e4]))
    frame = Frame(rng.uniform(0, 6), size * rng.choice([0, 30, 1e4]) * np.array([1, -2]), size)
    text, _ = _wedge(rng, frame, size, is_round=rng.random() < 0.5)
    lines = f"div({between(rng, 1e-9, 1e9)}*grad(T)) = 0; {_held_at_notch('T', '300')}"
    return Rough(f"{text}let U = 300 + {between(rng, 0.01, 10)}*{CORNER}; {lines}", [frame.origin])


@family
def cavity_in_a_block(rng: Generator) -> Rough:
    a = between(rng, 0.3, 0.6)
    hole = rng.choice([f"ball([0, 0, 0], {a})", f"cylinder([0, 0, -1], [0, 0, 2], {a})"])
    return _two_materials(rng, f"domain (x, y, z) in box([0, 1], [0, 1], [0, 1]) - {hole}", "x - 0.7", names="xyz")


@family
def edge_of_a_block(rng: Generator) -> Rough:
    return Rough(
        f"domain (x, y, z) in box([-1, 1], [-1, 1], [0, {between(rng, 0.2, 2)}]) - box([0, 1], [-1, 0], [0, 2])\n"
        f"{AT_NOTCH}; let U = (1 + z)*R^(2/3)*sin(2*A/3); lap(u) = 0; u = 0 on x = 0, y = 0\n"
        "dn(u) + u = dn(U) + U on boundary except x = 0, y = 0; exact u = U",
        [(0, 0, None)],
    )
