"""What autograd would get wrong is refused, and nothing else."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import pinnc

XS = torch.linspace(0.05, 0.95, 40, dtype=torch.float64)
FIRST = "domain x in [0, 1]; u' = -u^2; u(0) = 1"
SECOND = "domain x in [0, 1], t in [0, 1]; u_t = u_xx; u(x, 0) = sin(pi*x); u = 0 on boundary"
FOURTH = "domain x in [0, 1]; u'''' = 1; u = 0 on boundary; u' = 0 on boundary"


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def network(layer):
    return lambda n_in, n_out: nn.Sequential(
        nn.Linear(n_in, 24), layer(), nn.Linear(24, 24), nn.Tanh(), nn.Linear(24, n_out)
    )


def applying(function):
    return lambda: Apply(function)


def through_residual(problem, layer):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        net = network(layer)(1, 1)
    expression = {FIRST: "u_x", SECOND: "u_xx", FOURTH: "u_xxxx"}[problem]
    return pinnc.residual(expression)(u=lambda x: net(2 * x[:, None] - 1), x=XS.float())


def through_compile(problem, layer):
    return pinnc.compile(problem, network(layer), points=16).loss()


@pytest.mark.parametrize("use", [through_residual, through_compile])
@pytest.mark.parametrize(
    ("problem", "layer", "message"),
    [
        (SECOND, nn.ReLU, "order 1 .* jumps"),
        (SECOND, lambda: nn.LeakyReLU(0.8), "order 1 .* jumps"),
        (SECOND, applying(torch.abs), "order 1 .* jumps"),
        (FOURTH, nn.ELU, "order 2 .* jumps"),
        (FIRST, lambda: nn.BatchNorm1d(24), "other points"),
        (FIRST, applying(lambda h: h.softmax(0) * len(h)), "other points"),
        (FIRST, applying(lambda h: h / h.detach().abs().max()), "other points"),
        (FIRST, lambda: nn.Dropout(0.05), "each time"),
        (FIRST, applying(lambda h: h * h.sigmoid().detach()), "slope"),
        (SECOND, applying(lambda h: h + (h**2).detach() / 4), "slope"),
    ],
)
def test_a_network_whose_derivatives_would_be_wrong_is_refused(use, problem, layer, message):
    with pytest.raises(pinnc.PinncError, match=message), torch.random.fork_rng():
        use(problem, layer)


@pytest.mark.parametrize("use", [through_residual, through_compile])
@pytest.mark.parametrize(
    ("problem", "layer"),
    [
        (FIRST, nn.ReLU),
        (SECOND, nn.ELU),
        (SECOND, applying(lambda h: h.relu() ** 2)),
        (SECOND, lambda: nn.BatchNorm1d(24).eval()),
        (SECOND, lambda: nn.utils.parametrizations.spectral_norm(nn.Linear(24, 24))),
        (SECOND, applying(lambda h: torch.sin(300 * h))),
        (SECOND, applying(lambda h: torch.tanh(1000 * h))),
        (FOURTH, nn.GELU),
        (FOURTH, nn.Softplus),
        (SECOND, lambda: nn.LayerNorm(24)),
        (FOURTH, applying(lambda h: (h - h.mean(1, True)) / h.std(1, keepdim=True))),
    ],
)
def test_a_good_network_is_taken(use, problem, layer):
    assert use(problem, layer).isfinite().all()


def test_an_input_that_is_differentiated_once_may_have_kinks():
    def kinked_in_time(n_in, n_out):
        return nn.Sequential(Apply(lambda z: torch.stack([z[:, 0], z[:, 1].abs()], 1)), network(nn.SiLU)(n_in, n_out))

    assert pinnc.compile(SECOND, kinked_in_time, points=16).loss().isfinite()


def test_a_network_is_tested_again_when_it_changes():
    model = pinnc.compile(FIRST, network(lambda: nn.Dropout().eval()), points=16)
    model.loss()
    with pytest.raises(pinnc.OptionError, match="each time"), torch.random.fork_rng():
        model.train().loss()

    def silent(n_in, n_out):
        made = network(nn.ReLU)(n_in, n_out)
        nn.init.zeros_(made[-1].weight)
        return made

    model = pinnc.compile(SECOND, silent, points=16)
    nn.init.ones_(model.networks[0][-1].weight)
    with pytest.raises(pinnc.OptionError, match="jumps"):
        for _ in range(8):
            model.loss()


def test_one_lambda_is_tested_for_each_network_that_it_calls():
    residual, good, bad = pinnc.residual("u_x"), Apply(torch.sin), Apply(lambda x: x - x.mean())
    with pytest.raises(pinnc.DataError, match="other points"):
        for net in (good, bad):
            residual(u=lambda x, net=net: net(x), x=XS)


def test_a_refused_function_is_refused_again():
    residual = pinnc.residual("u_x")
    for _ in range(2):
        with pytest.raises(pinnc.DataError, match="other points"):
            residual(u=lambda x: x - x.mean(), x=XS)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(
    ("function", "second"),
    [
        (lambda x: 1e4 + x**2, lambda x: 2 + 0 * x),
        (lambda x: x.sin() ** 2 + x.cos() ** 2, lambda x: 0 * x),
        (lambda x: x.float().exp().to(x.dtype), torch.exp),
        (lambda x: x + 1e-6 * torch.sin(1000 * x), lambda x: -torch.sin(1000 * x)),
        (lambda x: (x - 0.04).log(), lambda x: -1 / (x - 0.04) ** 2),
        (lambda x: torch.where(x < 0.5, x**2, 0.25 + 0 * x), lambda x: 2.0 * (x < 0.5)),
        (lambda x: x**2 * torch.arange(40), lambda x: 2.0 * torch.arange(40)),
    ],
)
def test_awkward_functions_keep_their_derivatives(function, second, dtype):
    x = XS.to(dtype)
    assert_close(pinnc.residual("u_xx")(u=function, x=x), second(x).to(dtype), rtol=1e-3, atol=1e-3)


def test_a_network_may_have_a_kink_at_a_fixed_place():
    net = network(nn.Tanh)(2, 1).double()
    found = pinnc.residual("u_xx")(u=lambda x: net(torch.stack([x, (x - 0.5).abs()], -1)), x=XS)
    assert_close(found[:20], pinnc.residual("u_xx")(u=lambda x: net(torch.stack([x, 0.5 - x], -1)), x=XS[:20]))


@pytest.mark.parametrize("expression", ["diff(k*u_x, x)", "div(k*grad(u))", "diff(exp(k), x)*u", "diff(u(k*x), x)"])
def test_values_at_points_are_not_differentiated(expression):
    for residual, more in (
        (pinnc.residual(expression), {"k": 1 + XS}),
        (pinnc.residual(expression, let={"k": XS}), {}),
    ):
        with pytest.raises(pinnc.DataError, match="k=lambda x"):
            residual(u=lambda x: x, x=XS, **more)


def test_values_at_points_serve_where_no_derivative_reaches_them():
    flux, ts = pinnc.residual("diff(k*u_x, x)"), XS[:3]
    assert_close(flux(u=lambda x: x, k=lambda x: 1 + x, x=XS), 1 + 0 * XS)
    assert_close(flux(u=lambda x: x**2, k=3 + 0 * XS, x=XS), 6 + 0 * XS)
    assert_close(flux(u=lambda x, t: x**2, k=1 + ts, x=XS[:, None], t=ts), (2 + 2 * ts).expand(40, 3))
    assert_close(pinnc.residual("k*u_xx + u(x - k)")(u=lambda x: x**2, k=1 + XS, x=XS), 3 + 2 * XS)
    assert_close(pinnc.residual("u_x")(u=lambda x: x, unused=1 + XS, x=XS), 1 + 0 * XS)
