"""A whole problem as a module: the trial functions round a network, and the loss."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from pinnc.ansatz import Ansatz
from pinnc.compiler.driver import plan_system
from pinnc.compiler.inputs import for_perceptrons
from pinnc.compiler.plan import Row
from pinnc.compiler.probe import Columns, pooled
from pinnc.compiler.statements import FAR
from pinnc.errors import DataError, OptionError
from pinnc.frontend.spelling import suggestion
from pinnc.graph.lowering import parts_of
from pinnc.modules.adjoint import Residuals, SumOfSquares
from pinnc.modules.networks import Autograd, Dense
from pinnc.modules.soundness import Schedule
from pinnc.modules.start import start_at_guesses
from pinnc.modules.tensors import common_shape, real_tensor
from pinnc.modules.trial import TrialFunctions
from pinnc.runtime.backend import Torch
from pinnc.runtime.batch import Batch
from pinnc.runtime.defaults import on_cpu
from pinnc.runtime.initial import perceptrons
from pinnc.runtime.objective import QUADRATURE_ORDER, Objective
from pinnc.runtime.perceptron import Perceptron
from pinnc.runtime.sampling import Sampler
from pinnc.runtime.weights import Weights
from pinnc.system import System
from pinnc.training.options import Options

WIDTH, DEPTH, ACTIVATION, POINTS = 32, 3, "sin", 1024
_FIRST_OUTPUT = 0.05  # the size of a new network's outputs: near the first guess, yet every layer has a gradient
_OPTIONS = ("network", "width", "depth", "activation", "points", "sampling", "seed", "physics_weight")


class _Compiled:
    """What the compiler made of a system. Copies of a model share it, and a pickled model compiles it again."""

    def __init__(self, system: System, physics_weight: float | None) -> None:
        self.system, self.physics_weight = system, physics_weight
        self.plan = for_perceptrons(plan_system(system))
        self._objectives: dict[Torch, Objective] = {}
        self._functions: dict[tuple[Torch, tuple[str, ...]], TrialFunctions] = {}

    def __deepcopy__(self, memo: Any) -> _Compiled:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _Compiled, (self.system, self.physics_weight)

    def sampler(self, method: str, rng: np.random.Generator) -> Sampler:
        return Sampler(self.plan, method, rng)

    def objective(self, backend: Torch) -> Objective:
        if backend not in self._objectives:
            objective = self._objectives[backend] = Objective(self.plan, backend)
            weight = _spread_over_noise(self.system) if self.physics_weight is None else self.physics_weight
            objective.factors |= dict.fromkeys(objective.sampled, math.sqrt(weight))
        return self._objectives[backend]

    def functions(self, backend: Torch, names: tuple[str, ...]) -> TrialFunctions:
        if (backend, names) not in self._functions:
            ansatz = self.plan.ansatz
            bodies = [ansatz.functions[name][1] for name in names]
            domain = self.plan.problem.domain
            self._functions[backend, names] = TrialFunctions(bodies, ansatz, domain, QUADRATURE_ORDER, backend)
        return self._functions[backend, names]


def _spread_over_noise(system: System) -> float:
    """Data rows are in units of the noise. Weighted by this, the equations start out as large as they do."""
    ratios = [float(np.var(column.values)) / column.noise**2 for column in system.data if column.noise]
    return max([1.0, *ratios])


class Model(nn.Module):
    """Call it on coordinates for the fields and unknowns; `loss()` is what training should lower."""

    like: Tensor

    def __init__(self, compiled: _Compiled, networks: Sequence[nn.Module], sampler: Sampler, points: int) -> None:
        super().__init__()
        self._compiled, self._sampler, self._count = compiled, sampler, points
        self._is_built_in = all(type(network) is Dense for network in networks)
        self.networks = nn.ModuleList(networks)
        like = next((p.detach() for p in self.parameters() if p.is_floating_point()), Torch().empty(0))
        self.register_buffer("like", like.new_empty(0), persistent=False)  # follows `.to()`
        scalars = compiled.plan.ansatz.scalars
        self.scalars = nn.Parameter(like.new_zeros(len(scalars))) if scalars else None
        self._points: list[Columns] | None = None  # by sampled block
        self._batches: dict[Torch, Batch] = {}
        self._schedule = Schedule()
        self._check_networks()

    def __getstate__(self) -> dict[str, Any]:
        """Compiled programs are not copied, but made again."""
        return super().__getstate__() | {"_batches": {}, "_sampler": (self._sampler.method, self._sampler.rng)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state | {"_sampler": state["_compiled"].sampler(*state["_sampler"])})

    @property
    def coordinates(self) -> tuple[str, ...]:
        return self._compiled.system.domain.names

    @property
    def points(self) -> dict[str, dict[str, Tensor]]:
        """Where the last loss evaluated each line that is sampled."""
        backend, found = self._backend, dict[str, list[Columns]]()
        for block, at in zip(self._compiled.objective(backend).sampled, self._points or ()):
            for title in dict.fromkeys(_title(row, block.kind) for row in block.rows):
                found.setdefault(title, []).append({name: at[name] for name in self.coordinates})
        return {title: {name: backend.array(c) for name, c in pooled(parts).items()} for title, parts in found.items()}

    def forward(self, /, *ordered: Any, **named: Any) -> dict[str, Tensor]:
        """Fields and unknown functions in the broadcast shape of the coordinates, and unknown constants."""
        given = self._coordinates(ordered, named)
        shape, system = common_shape(given), self._compiled.system
        points = {name: column.expand(shape).reshape(-1) for name, column in given.items()}
        quantities = self._compiled.plan.problem.quantities
        found = {
            name: values.expand(math.prod(shape)).reshape(shape) if quantities[name].arguments else values.reshape(())
            for name, values in self._evaluate(tuple(quantities), points).items()
        }
        found |= {
            f.name: torch.complex(*(found[part] for part in parts_of(f.name))) for f in system.fields if f.complex
        }
        return {each.name: found[each.name] for kind in (system.fields, system.unknowns) for each in kind}

    def unknowns(self) -> dict[str, Tensor]:
        """The unknown constants, which need no coordinates."""
        names = tuple(unknown.name for unknown in self._compiled.system.unknowns if not unknown.arguments)
        return {name: value.reshape(()) for name, value in self._evaluate(names, {}).items()}

    @on_cpu()
    def resample(self) -> None:
        """Draw new points for the loss."""
        counts = self._compiled.objective(self._backend).counts(self._count)
        self._points = [self._sampler.draw(block, count) for block, count in counts.items()]
        self._batches = {}

    def loss(self, resample: bool = True) -> Tensor:
        """The sum of `losses`. With `resample` false it keeps the last points, as a line search needs."""
        weights = self._weights(self._is_built_in)
        batch = self._batch(weights, resample)
        if self._is_built_in and weights.vector.requires_grad:
            return SumOfSquares.apply(weights.vector, weights, batch)
        return batch.residuals(weights).square().sum()

    def losses(self, resample: bool = True) -> dict[str, Tensor]:
        """The weighted mean square of each line that is not built in, by its text."""
        weights = self._weights(self._is_built_in)
        batch = self._batch(weights, resample)
        residuals = Residuals.apply(weights.vector, weights, batch) if self._is_built_in else batch.residuals(weights)
        blocks = {formula: block for block, formula in self._compiled.objective(self._backend).formulas.items()}
        terms: dict[str, Tensor] = {}
        for chunk, some in zip(batch.chunks, residuals.split(batch.sizes)):
            block = blocks[chunk.formula]
            for row, term in zip(block.rows, some.view_as(chunk.scale).square().sum(1)):
                name = _title(row, block.kind)
                terms[name] = terms[name] + term if name in terms else term
        return terms

    @property
    def _backend(self) -> Torch:
        return Torch(self.like.dtype, self.like.device)

    def _coordinates(self, ordered: Sequence[Any], named: dict[str, Any]) -> dict[str, Tensor]:
        names, domain = self.coordinates, self._compiled.plan.problem.domain
        usage = f"Call model({', '.join(f'{name}=...' for name in names)})."
        given = dict(zip(names, ordered)) | named
        for name in given.keys() - names:
            raise DataError(f"{name} is not a coordinate", usage)
        if len(given) < len(ordered) + len(named):
            raise DataError(f"there are {len(names)} coordinates, and one is given twice or is too many", usage)
        tensors = {}
        for name in names:
            if name not in given:
                raise DataError(f"no values are given for {name}", usage)
            tensors[name], far = real_tensor(name, given[name]).to(self.like), FAR * domain[name].reach
            if math.isinf(domain[name].high - domain[name].low):
                tensors[name] = tensors[name].clamp(-far, far)
        return tensors

    def _weights(self, jets: bool) -> Weights:
        """For jets the vector has every parameter; for autograd, only the scalars."""
        ansatz = self._compiled.plan.ansatz
        vector = self.like if self.scalars is None else self.scalars
        kernels: dict[str, Any] = {n.name: Autograd(module, n) for n, module in zip(ansatz.networks, self.networks)}
        if jets:
            modules = cast(Sequence[Dense], self.networks)
            vector = torch.cat([vector, *(layer.reshape(-1) for module in modules for layer in module.layers)])
            kernels = {name: module.kernel for name, module in zip(kernels, modules)}
        return Weights(ansatz.scalars, kernels, vector)

    def _evaluate(self, names: tuple[str, ...], points: dict[str, Tensor]) -> dict[str, Tensor]:
        with torch.inference_mode(False):  # what is kept must also serve later calls that record a graph
            functions = self._compiled.functions(self._backend, names)
        return dict(zip(names, functions(self._weights(False), points)))

    @torch.inference_mode(False)
    def _check_networks(self) -> None:
        """Now and then, since training and `train()` change a network."""

        def test() -> None:
            formulas = self._compiled.objective(self._backend).formulas.values()
            for network, module in zip(self._compiled.plan.ansatz.networks, self.networks):
                sites = [site for formula in formulas for site in formula.sites if site.network.name == network.name]
                Autograd(module, network).check({leaf.orders for site in sites for leaf in site.reads}, self.like)

        if not self._is_built_in:
            self._schedule.use(self.networks, None, test)

    @torch.inference_mode(False)
    def _batch(self, weights: Weights, resample: bool) -> Batch:
        self._check_networks()
        if resample or self._points is None:
            self.resample()
        if (backend := self._backend) not in self._batches:
            objective = self._compiled.objective(backend)
            parts = {block: objective.part(block, at) for block, at in zip(objective.sampled, self._points or ())}
            used = [part for block, part in objective.weighted(parts).items() if objective.factors[block]]
            self._batches[backend] = Batch(used, weights, jacobian=False)
        return self._batches[backend]


def _title(row: Row, kind: str) -> str:
    if row.source is None or kind == "smoothness":
        return kind
    return row.source.statement or row.source.label


def _built_in(ansatz: Ansatz, options: Options, rng: np.random.Generator) -> list[nn.Module]:
    sizes = options.width or WIDTH, options.depth or DEPTH
    weights = perceptrons(ansatz, *sizes, options.activation or ACTIVATION, rng, Torch())
    networks: list[nn.Module] = []
    for name, group in weights.groups.items():
        kernel = cast(Perceptron, weights.kernels[name])
        output = kernel.layers(group)[-1]
        output.copy_(torch.from_numpy(rng.normal(0, _FIRST_OUTPUT / math.sqrt(len(output)), output.shape)))
        networks.append(Dense(kernel, group))
    return networks


def _of_the_user(ansatz: Ansatz, network: Any, seed: int) -> list[nn.Module]:
    remedy = "Pass a function that makes one: network=lambda n_in, n_out: MyNet(n_in, n_out)."
    if isinstance(network, nn.Module) or not callable(network):
        raise OptionError(f"network cannot be a {type(network).__name__}, as the compiler chooses its sizes", remedy)
    device = torch.empty(0).device  # the user's code keeps the user's default
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.default_generators[device.index].manual_seed(seed)
        networks = [network(len(each.inputs), len(each.outputs)) for each in ansatz.networks]
    for made in networks:
        if not isinstance(made, nn.Module):
            raise OptionError(f"network returned a {type(made).__name__}, which is not a torch.nn.Module", remedy)
    return networks


def compile_model(
    system: System,
    network: Callable[[int, int], nn.Module] | None = None,
    *,
    width: int | None = None,
    depth: int | None = None,
    activation: str | None = None,
    points: int | None = None,
    sampling: str = "sobol",
    seed: int = 0,
    physics_weight: float | None = None,
    **others: Any,
) -> Model:
    """`network(n_in, n_out)` is called once for each network that the trial functions read."""
    for name in others:
        remedy = suggestion(name, _OPTIONS, f"Its options are {', '.join(_OPTIONS)}.")
        raise OptionError(f"compile has no option {name}", remedy)
    shape: dict[str, Any] = {"width": width, "depth": depth, "activation": activation}
    options = Options(**shape, points=points, sampling=sampling, seed=seed, physics_weight=physics_weight)
    if network is not None and any(shape.values()):
        raise OptionError("width, depth and activation belong to the built-in network", "Set them in your own.")
    if physics_weight is not None and not system.data:
        raise OptionError("physics_weight trades the equations against data, and there are none", "Leave it out.")
    compiled, rng = _Compiled(system, physics_weight), np.random.default_rng(seed)
    ansatz = compiled.plan.ansatz
    networks = _built_in(ansatz, options, rng) if network is None else _of_the_user(ansatz, network, int(seed))
    model = Model(compiled, networks, compiled.sampler(sampling, rng), points or POINTS)
    start_at_guesses(compiled.plan, model.networks, model._evaluate)
    return model
