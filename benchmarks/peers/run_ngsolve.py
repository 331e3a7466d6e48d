"""The problems in benchmarks/parts, meshed and solved by NGSolve. It never shares a process with torch.

    python -m peers.run_ngsolve NAME FOLDER --tol 1e-4

It prints the setting, the seconds and the error as JSON. FOLDER holds `points.npy`, and keeps the reference values and
the cheapest setting for later runs.
"""

import argparse
import contextlib
import json
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import ngsolve as ng
import numpy as np
from netgen import occ
from ngsolve import InnerProduct, Trace, div, ds, dx, grad, x, y

ORDERS, REFINEMENTS, MOST_LAYERS = range(2, 11), (1, 1.5, 2.2, 3.3, 5), 8
RATIO = 0.25  # of graded elements

Form = ng.comp.SumOfIntegrals


class Setting(NamedTuple):
    order: int
    refinement: float  # by which the coarsest sensible mesh size is divided
    layers: int  # of elements graded towards the singular corners


def rectangle(x0: float, x1: float, y0: float, y1: float) -> occ.TopoDS_Shape:
    return occ.WorkPlane().MoveTo(x0, y0).Rectangle(x1 - x0, y1 - y0).Face()


def disk(x0: float, y0: float, radius: float) -> occ.TopoDS_Shape:
    return occ.WorkPlane().Circle(x0, y0, radius).Face()


def name_sides(sides: occ.ListOfShapes, **tests: Callable[[float, float, float], bool]) -> None:
    """By their centres. The rest are called `other`."""
    for side in sides:
        side.name = next((name for name, test in tests.items() if test(*side.center)), "other")


def near(a: float, b: float) -> bool:
    return abs(a - b) < 1e-9


def meshed(
    shape: occ.TopoDS_Shape, size: float, setting: Setting, singular: Callable[..., bool] | None = None
) -> ng.Mesh:
    """`singular` picks the corners, or in a solid the edges, to grade towards."""
    is_solid = len(shape.solids) > 0
    for corner in (shape.edges if is_solid else shape.vertices) if singular and setting.layers else ():
        if singular(*(corner.center if is_solid else corner.p)):
            corner.hpref = 1
    geometry = occ.OCCGeometry(shape, dim=2 + is_solid)
    mesh = ng.Mesh(
        geometry.GenerateMesh(maxh=size / setting.refinement, curvaturesafety=setting.refinement, grading=0.7)
    )
    if singular and setting.layers:
        mesh.RefineHP(setting.layers, RATIO)
    mesh.Curve(setting.order)
    return mesh


def condensed(form: ng.BilinearForm, load: ng.BaseVector, start: ng.BaseVector, solver: str) -> None:
    """Eliminates the unknowns inside each element first. `start` has the boundary values, and takes the result."""
    load.data += form.harmonic_extension_trans * load
    start.data += form.mat.Inverse(form.space.FreeDofs(True), solver) * (load - form.mat * start)
    start.data += form.harmonic_extension * start
    start.data += form.inner_solve * load


def solved(left: Form, right: Form | None, field: ng.GridFunction) -> ng.GridFunction:
    """A symmetric linear problem."""
    form = ng.BilinearForm(left, symmetric=True, condense=True).Assemble()
    condensed(form, ng.LinearForm(field.space if right is None else right).Assemble().vec, field.vec, "sparsecholesky")
    return field


def newton(residual: Form, slope: Form, field: ng.GridFunction, accuracy: float) -> None:
    """With the Jacobian written out, which is quicker than having it derived."""
    left, right = ng.BilinearForm(slope.Compile(), condense=True), ng.LinearForm(residual.Compile())
    step = field.vec.CreateVector()
    for _ in range(10):
        step[:] = 0
        condensed(left.Assemble(), right.Assemble().vec, step, "umfpack")
        field.vec.data -= step
        if step.Norm() < accuracy * field.vec.Norm():
            return


def finned_part(setting: Setting) -> tuple[ng.Mesh, list]:
    outline = occ.WorkPlane().MoveTo(0, 0).LineTo(0.018, 0).LineTo(0.03, 0).LineTo(0.05, 0).LineTo(0.05, 0.004)
    for right in (0.046, 0.036, 0.026, 0.016, 0.006):
        outline.LineTo(right, 0.004).LineTo(right, 0.03).LineTo(right - 0.002, 0.03).LineTo(right - 0.002, 0.004)
    shape = outline.LineTo(0, 0.004).Close().Face()
    name_sides(shape.edges, chip=lambda a, b, _: near(b, 0) and near(a, 0.024), floor=lambda a, b, _: near(b, 0))
    mesh = meshed(shape, 0.012, setting, lambda a, b, _: 0.001 < a < 0.049 and b < 0.005)
    u, v = (space := ng.H1(mesh, order=setting.order)).TnT()
    left = 390 * grad(u) * grad(v) * dx + 80 * u * v * ds("other")
    return mesh, [solved(left, 8e4 * v * ds("chip"), ng.GridFunction(space))]


def thermal_bridge(setting: Setting) -> tuple[ng.Mesh, list]:
    steel = rectangle(0.28, 0.33, 0.02, 0.12) - rectangle(0.282, 0.34, 0.022, 0.118)
    wool, boards = rectangle(0, 0.6, 0.02, 0.12) - steel, rectangle(0, 0.6, 0, 0.02) + rectangle(0, 0.6, 0.12, 0.14)
    steel.faces.name, wool.faces.name, boards.faces.name = "steel", "wool", "boards"
    shape = occ.Glue([steel, wool, boards])
    name_sides(shape.edges, warm=lambda a, b, _: near(b, 0), cold=lambda a, b, _: near(b, 0.14))
    mesh = meshed(shape, 0.1, setting, lambda a, b, _: 0.1 < a < 0.5)
    u, v = (space := ng.H1(mesh, order=setting.order)).TnT()
    k = mesh.MaterialCF({"steel": 50, "wool": 0.035, "boards": 0.25})
    left = k * grad(u) * grad(v) * dx + 8 * u * v * ds("warm") + 25 * u * v * ds("cold")
    return mesh, [solved(left, 160 * v * ds("warm"), ng.GridFunction(space))]


def inclusions(setting: Setting) -> tuple[ng.Mesh, list]:
    metal = disk(0.27, 0.3, 0.15) + disk(0.72, 0.7, 0.18) + rectangle(0.6, 0.85, 0.12, 0.37)
    metal += rectangle(0.15, 0.4, 0.6, 0.85)
    matrix = rectangle(0, 1, 0, 1) - metal
    metal.faces.name, matrix.faces.name = "metal", "matrix"
    shape = occ.Glue([metal, matrix])
    name_sides(shape.edges, ends=lambda a, b, _: near(a, 0) or near(a, 1))
    mesh = meshed(shape, 0.4, setting, lambda a, b, _: any(near(b, side) for side in (0.12, 0.37, 0.6, 0.85)))
    u, v = (space := ng.H1(mesh, order=setting.order, dirichlet="ends")).TnT()
    (field := ng.GridFunction(space)).Set(x, definedon=mesh.Boundaries("ends"))
    return mesh, [solved(mesh.MaterialCF({"metal": 100, "matrix": 1}) * grad(u) * grad(v) * dx, None, field)]


def lug(setting: Setting) -> tuple[ng.Mesh, list]:
    shape = rectangle(0, 100, 0, 40) - disk(60, 20, 10)
    name_sides(shape.edges, wall=lambda a, b, _: near(a, 0), end=lambda a, b, _: near(a, 100))
    mesh = meshed(shape, 30, setting, lambda a, b, _: near(a, 0) or near(a, 100))
    u, v = (space := ng.VectorH1(mesh, order=setting.order, dirichlet="wall")).TnT()
    left = (160_000 * InnerProduct(ng.Sym(grad(u)), ng.Sym(grad(v))) + 70_000 * div(u) * div(v)) * dx
    return mesh, list(solved(left, -10 * v[1] * ds("end"), ng.GridFunction(space)).components)


def plate(setting: Setting) -> tuple[ng.Mesh, list]:
    """By the method of Hellan, Herrmann and Johnson, with a multiplier that joins the moments of two elements."""
    mesh = meshed(rectangle(0, 1.5, 0, 1), 0.6, setting, lambda *_: True)
    order, n = setting.order, ng.specialcf.normal(2)
    moments = ng.HDivDiv(mesh, order=order - 1, discontinuous=True)
    space = (
        ng.H1(mesh, order=order, dirichlet=".*")
        * moments
        * ng.NormalFacetFESpace(mesh, order=order - 1, dirichlet=".*")
    )
    (w, m, slope), (v, t, turn) = space.TnT()
    inside = InnerProduct(m, v.Operator("hesse")) + InnerProduct(t, w.Operator("hesse")) - InnerProduct(m, t)
    sides = m * n * n * ((turn - grad(v)) * n) + t * n * n * ((slope - grad(w)) * n)
    left = inside * dx + sides * dx(element_boundary=True)
    return mesh, [solved(left, (1 + x) * v * dx, ng.GridFunction(space)).components[0]]


def scattering(setting: Setting) -> tuple[ng.Mesh, list]:
    dart = occ.WorkPlane().MoveTo(-0.35, 0).LineTo(0.3, -0.25).LineTo(0.1, 0.02).LineTo(0.25, 0.3).Close().Face()
    dart.edges.name, (outer := disk(0, 0, 1)).edges.name = "dart", "rim"
    mesh = meshed(outer - dart, 0.3, setting, lambda a, b, _: math.hypot(a, b) < 0.9)
    u, v = (space := ng.H1(mesh, order=setting.order, complex=True, dirichlet="dart")).TnT()
    (field := ng.GridFunction(space)).Set(-ng.exp(25j * x), definedon=mesh.Boundaries("dart"))
    return mesh, [solved((grad(u) * grad(v) - 625 * u * v) * dx - 25j * u * v * ds("rim"), None, field)]


def cylinder(setting: Setting) -> tuple[ng.Mesh, list]:
    shape = rectangle(0, 5, 0, 1) - disk(0.8, 0.45, 0.15)
    name_sides(shape.edges, inlet=lambda a, b, _: near(a, 0), outlet=lambda a, b, _: near(a, 5))
    mesh = meshed(shape, 0.6, setting, lambda a, b, _: near(a, 0))
    space = ng.VectorH1(mesh, order=setting.order, dirichlet="inlet|other") * ng.H1(mesh, order=setting.order - 1)
    (du, dp), (v, q) = space.TnT()
    u, p = (field := ng.GridFunction(space)).components
    u.Set(ng.CF((4 * y * (1 - y), 0)), definedon=mesh.Boundaries("inlet"))

    def stokes(u: ng.CF, p: ng.CF) -> ng.CF:
        return 0.01 * InnerProduct(grad(u), grad(v)) - p * div(v) - q * Trace(grad(u))

    slope = (stokes(du, dp) + (grad(du) * u + grad(u) * du) * v) * dx
    newton((stokes(u, p) + grad(u) * u * v) * dx, slope, field, 3e-3)
    return mesh, [*u.components, p]


def heated_cavity(setting: Setting) -> tuple[ng.Mesh, list]:
    shape = rectangle(0, 1, 0, 1)
    name_sides(shape.edges, walls=lambda a, b, _: near(b, 0.5))
    mesh, order = meshed(shape, 0.35, setting, lambda *_: True), setting.order
    space = ng.VectorH1(mesh, order=order, dirichlet=".*") * ng.H1(mesh, order=order, dirichlet="walls")
    (du, dt, dp), (v, s, q) = (space := space * ng.H1(mesh, order=order - 1)).TnT()
    u, t, p = (field := ng.GridFunction(space)).components
    t.Set(0.5 - x)
    rayleigh = ng.Parameter(0)

    def linear(u: ng.CF, t: ng.CF, p: ng.CF) -> ng.CF:
        """The last term settles the level of the pressure."""
        flow = InnerProduct(grad(u), grad(v)) - p * div(v) - q * Trace(grad(u)) - rayleigh * t * v[1]
        return flow + grad(t) * grad(s) - 1e-10 * p * q

    residual = (linear(u, t, p) + grad(u) * u * v / 7 + u * grad(t) * s) * dx
    slope = (linear(du, dt, dp) + (grad(du) * u + grad(u) * du) * v / 7 + (du * grad(t) + u * grad(dt)) * s) * dx
    for value, accuracy in ((5e3, 0.3), (5e4, 3e-3)):  # Newton's method needs a step on the way
        rayleigh.Set(value)
        newton(residual, slope, field, accuracy)
    return mesh, [*u.components, t, p - ng.Integrate(p, mesh, order=order)]


def cooled_block(setting: Setting) -> tuple[ng.Mesh, list]:
    block = occ.Box((0, 0, 0), (1.5, 1, 1)) - occ.Box((0.9, -1, 0.5), (2, 2, 2))
    shape = block - occ.Cylinder((0, 0, -1), occ.Z, r=0.4, h=3)
    name_sides(shape.faces, floor=lambda a, b, c: near(c, 0), bore=lambda a, b, c: math.hypot(a, b) < 0.4)
    mesh = meshed(shape, 0.8, setting, lambda a, b, c: near(a, 0.9) and near(b, 0.5) and near(c, 0.5))
    u, v = (space := ng.H1(mesh, order=setting.order)).TnT()
    return mesh, [solved(grad(u) * grad(v) * dx + 5 * u * v * ds("bore"), v * ds("floor"), ng.GridFunction(space))]


# Each with the setting of its reference. That is checked against one of a lower order.
PROBLEMS = {
    finned_part: Setting(8, 3, 7),
    thermal_bridge: Setting(9, 5, 10),
    inclusions: Setting(8, 4, 8),
    lug: Setting(8, 4, 7),
    plate: Setting(8, 4, 2),
    scattering: Setting(9, 3, 9),
    cylinder: Setting(8, 4, 6),
    heated_cavity: Setting(8, 3.5, 2),
    cooled_block: Setting(6, 3, 4),
}


def run(
    problem: Callable, setting: Setting, points: np.ndarray, clock: Callable = time.perf_counter
) -> tuple[float, np.ndarray]:
    """The seconds to mesh and solve, and the values of each field."""
    start = clock()
    mesh, fields = problem(setting)
    seconds, located = clock() - start, mesh(*points.T)
    is_inside = located["nr"] >= 0  # a coarse mesh may miss points beside a curved side
    values = np.full((len(fields), len(points)), np.nan, complex)
    values[:, is_inside] = [field(located[is_inside])[:, 0] for field in fields]
    return seconds, values


def error_of(values: np.ndarray, reference: np.ndarray) -> float:
    """pinnc's measure: the RMS error over the RMS variation, of the worst field."""
    return float(np.max(np.sqrt(np.nanmean(np.abs(values - reference) ** 2, 1)) / np.nanstd(reference, 1)))


def cheapest(problem: Callable, points: np.ndarray, reference: np.ndarray, tol: float) -> Setting:
    """For each mesh, the lowest order that reaches the error. By processor time, which other programs disturb less."""
    found: dict[Setting, float] = {}

    def try_orders(refinement: float, layers: int) -> tuple[int, float]:
        """The last order that was worth a try, and its error."""
        before = math.inf
        for order in ORDERS:
            seconds, values = run(problem, setting := Setting(order, refinement, layers), points, time.process_time)
            if (error := error_of(values, reference)) < tol:
                found[setting] = seconds
            is_held_back = order > 4 and error > max(before / 2, 5 * tol)  # by a corner, which needs more layers
            if error < tol or is_held_back or seconds > min(found.values(), default=math.inf):
                break
            before = error
        return order, error

    for refinement in REFINEMENTS:
        last_order, last_error = try_orders(refinement, 0)
        for layers in range(1, MOST_LAYERS + 1):
            order, error = try_orders(refinement, layers)
            is_no_better = order >= last_order and (last_error < tol or error > last_error / 1.2)
            if is_no_better or (order <= 3 and error >= tol):
                break
            last_order, last_error = order, error
    finalists = sorted(found, key=found.__getitem__)[:4]
    return min(finalists, key=lambda each: min(run(problem, each, points, time.process_time)[0] for _ in range(3)))


def main() -> None:
    by_name = {problem.__name__: problem for problem in PROBLEMS}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", choices=by_name)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tol", type=float, required=True)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    problem, folder = by_name[options.name], options.folder
    points, fine = np.load(folder / "points.npy"), PROBLEMS[problem]
    if not (path := folder / "reference.npy").exists():
        values = run(problem, fine, points)[1]
        doubt = error_of(
            run(problem, Setting(fine.order - 1, 0.9 * fine.refinement, fine.layers - 1), points)[1], values
        )
        if not doubt < options.tol / 3:
            raise SystemExit(f"the reference differs by {doubt:.1e} from a coarser one")
        np.save(path, values)
    reference = np.load(path)
    if not (path := folder / f"setting-{options.tol:g}.json").exists():
        path.write_text(json.dumps(cheapest(problem, points, reference, options.tol)))
    setting = Setting(*json.loads(path.read_text()))
    times = []
    for threads in (contextlib.nullcontext, ng.TaskManager):  # a small problem is quicker on one thread
        with threads():
            times += [run(problem, setting, points)[0] for _ in range(options.repeats)]
    error = error_of(run(problem, setting, points)[1], reference)
    print(json.dumps({**setting._asdict(), "seconds": min(times), "error": error}))


if __name__ == "__main__":
    main()
