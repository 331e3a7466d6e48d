"""Training with scimba's JAX back end, in float64."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scimba_jax.domains.meshless_domains.domains_2d import Square2D
from scimba_jax.nonlinear_approximation.approximation_spaces.approximation_spaces import ApproximationSpace
from scimba_jax.nonlinear_approximation.model_class.funcparam_matrix import ParamVecFunction
from scimba_jax.nonlinear_approximation.networks.mlp import MLP
from scimba_jax.nonlinear_approximation.numerical_solvers.projectors import Projector
from scimba_jax.physical_models.abstract_physical_model import AbstractPhysicalModel
from scimba_jax.physical_models.abstract_residuals import InteriorResidual
from scimba_jax.utils.scimba_pytree import strip_weak_types

from .jax_residual import residual
from .network import constrain
from .trace import Trace


def train(trace: Trace, optimizer_name: str, options: dict[str, Any]) -> None:
    problem, settings = trace.problem, trace.settings
    size = len(problem.fields)

    class Equations(InteriorResidual):
        def construct_residual(self, *variables: Any) -> ParamVecFunction:
            (fields,) = variables
            return ParamVecFunction(size, fields.dims, lambda s, x: residual(problem, partial(fields, s), x), "x")

    domain = Square2D(list(problem.box), is_main_domain=True)
    model = AbstractPhysicalModel(domain)
    model.physical_residuals = {domain.get_label(): Equations(domain, size, model_type="x")}
    network = MLP(2, size, list(settings.hidden), settings.activation, key=jax.random.PRNGKey(trace.seed))
    space = ApproximationSpace(
        {"x": 2},
        [(network, "vec", size)],
        model_type="x",
        pre_processing=lambda x: (settings.features(jnp, problem, x),),
        post_processing=lambda outputs, x: constrain(jnp, problem, x, outputs),
    )
    optimizer = Projector(model, space, None, optimizer_name, **options).optimizer

    # Stepping the optimizer on points from NumPy spares scimba the time that its samplers take to compile.
    step = jax.jit(lambda space, optimizer, points: optimizer.update(space, {domain.get_label(): (points,)})[1:])
    space, optimizer = strip_weak_types((space, optimizer))  # or the second step compiles again
    random = np.random.default_rng(trace.seed)
    low, high = np.transpose(problem.box)
    while True:
        points = random.uniform(low, high, (settings.points, 2))
        space, optimizer = jax.block_until_ready(step(space, optimizer, points))
        if trace.finished(partial(settings.predict, problem, space.models[0].layers)):
            return
