"""Loss and gradient of a compiled model, against the same network and equation written with nested autograd.

    python benchmarks/gradient.py [--threads 1] [--dtype float32] [--activation tanh]

Both sides have 4 hidden layers of 64 units, the same trial function and 8,192 fixed points, and must give the same
gradient.
"""

from __future__ import annotations

import argparse
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

import pinnc
from pinnc.frontend.text import parse
from pinnc.modules.model import compile_model

WIDTH, DEPTH, POINTS = 64, 4, 8192


def slopes(values: Tensor, point: Sequence[Tensor]) -> tuple[Tensor, ...]:
    return torch.autograd.grad(values.sum(), point, create_graph=True)


def laplacian(u: Tensor, point: Sequence[Tensor]) -> Tensor:
    return sum(slopes(slope, [x])[0] for slope, x in zip(slopes(u, point), point))


def burgers(u: Tensor, point: Sequence[Tensor]) -> Tensor:
    u_x, u_t = slopes(u, point)
    return u_t + u * u_x - 0.1 * slopes(u_x, point[:1])[0]


def poisson(u: Tensor, point: Sequence[Tensor]) -> Tensor:
    return laplacian(u, point) - (torch.pi * point[0]).sin() * (torch.pi * point[1]).sin()


@dataclass(frozen=True)
class Case:
    name: str
    coordinates: tuple[str, ...]
    lines: str
    residual: Callable[[Tensor, Sequence[Tensor]], Tensor]

    @property
    def text(self) -> str:
        return f"domain {', '.join(f'{name} in [0, 1]' for name in self.coordinates)}\n{self.lines}; u = 0 on boundary"


CASES = [
    Case("Burgers, second order", ("x", "t"), "u_t + u*u_x = 0.1*u_xx; u(x, 0) = sin(pi*x)", burgers),
    Case("Poisson, second order", ("x", "y"), "lap(u) = sin(pi*x)*sin(pi*y)", poisson),
    Case(
        "plate, fourth order",
        ("x", "y"),
        "lap(lap(u)) = 1; dn(u) = 0 on boundary",
        lambda u, p: laplacian(laplacian(u, p), p) - 1,
    ),
    Case("Laplacian, 10 dimensions", tuple(f"x{i}" for i in range(10)), "lap(u) = 1", lambda u, p: laplacian(u, p) - 1),
]


def measure(case: Case, options: argparse.Namespace) -> tuple[float, float]:
    """Median seconds for nested autograd and for pinnc."""
    model = compile_model(parse(case.text), width=WIDTH, depth=DEPTH, points=POINTS, activation=options.activation)
    model.to(getattr(torch, options.dtype)).resample()
    [columns] = model.points.values()  # every condition is built in
    point = [columns[name].requires_grad_() for name in case.coordinates]
    parameters = list(model.parameters())

    def nested() -> Tensor:
        return case.residual(model(*point)["u"], point).square().mean()

    def compiled() -> Tensor:
        return model.loss(resample=False)

    def timed(loss: Callable[[], Tensor]) -> tuple[float, Tensor]:
        """The gradient is that of the logarithm, which does not depend on the scale that the compiler chose."""
        clock = time.process_time if options.threads == 1 else time.perf_counter
        start = clock()
        gradients = torch.autograd.grad(loss().log(), parameters)
        return clock() - start, torch.cat([gradient.reshape(-1) for gradient in gradients])

    medians, gradients = [], []
    for loss in (compiled, nested):
        runs = [timed(loss) for _ in range(1 + options.repeats)]
        medians.append(statistics.median(seconds for seconds, _ in runs[1:]))
        gradients.append(runs[0][1])
    difference = (gradients[0] - gradients[1]).norm() / gradients[1].norm()
    if not difference < torch.finfo(difference.dtype).eps ** 0.5:
        raise SystemExit(f"{case.name}: the gradients differ by {difference:.1e}")
    return medians[1], medians[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads(), help="with 1, CPU time is reported")
    parser.add_argument("--dtype", choices=["float64", "float32"], default="float64")
    parser.add_argument("--activation", choices=["sin", "tanh"], default="sin")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    print(f"pinnc {pinnc.__version__}, torch {torch.__version__}: {vars(options)}\n")
    print("| Operator | Nested autograd (ms) | pinnc (ms) | Times faster |\n|---|---|---|---|")
    for case in CASES:
        nested, compiled = measure(case, options)
        print(f"| {case.name} | {1e3 * nested:.0f} | {1e3 * compiled:.0f} | {nested / compiled:.1f} |", flush=True)


if __name__ == "__main__":
    main()
