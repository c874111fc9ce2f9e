"""The programs that export_payloads.py lowers to XNNPACK and MPS, with every node kind that those exporters write."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import nn, randn
from torch.export import Dim
from torch.nn import functional as F


@dataclass
class Recipe:
    """`form` is one of lowering.py's, and `quantization` one of export_payloads.py's schemes.

    A recipe that `converts` goes to the Core ML converter as TorchScript, and then through `compress`.
    """

    model: nn.Module
    calls: list
    form: str = "xnnpack"
    quantization: str = ""
    dynamic: tuple | None = None
    external: bool = False
    tolerance: float = 2e-5
    converts: bool = False
    compress: object = None


class Layers(nn.Module):
    """`function(self, *inputs)`, with the layers as attributes."""

    def __init__(self, function, **layers):
        super().__init__()
        self.function = function
        for name, layer in layers.items():
            setattr(self, name, layer)

    def forward(self, *inputs):
        return self.function(self, *inputs)


def norm(channels):
    layer = nn.BatchNorm2d(channels)
    for tensor in (layer.weight, layer.bias, layer.running_mean, layer.running_var):
        tensor.data.uniform_(0.5, 1.5)
    return layer


def network():
    """Residual blocks with a gate: elementwise nodes, a join and a pad, all between convolutions."""

    def function(m, x):
        x = F.max_pool2d(F.relu6(m.norm(m.stem(x))), 3, 2, 1)
        x = F.relu6(m.project(F.hardswish(m.depthwise(x))) + x)
        x = x * torch.sigmoid(m.gate(x.mean((-1, -2), keepdim=True)))
        x = F.pad(torch.cat([F.silu(m.branch(x)), x], 1), (0, 1, 0, 1))
        return m.head(m.last(x).mean((-1, -2), keepdim=True).flatten(1))

    return Layers(
        function,
        stem=nn.Conv2d(3, 8, 3, padding=1, bias=False),
        norm=norm(8),
        depthwise=nn.Conv2d(8, 8, 3, padding=1, groups=8),
        project=nn.Conv2d(8, 8, 1),
        gate=nn.Conv2d(8, 8, 1),
        branch=nn.Conv2d(8, 4, 1),
        last=nn.Conv2d(12, 6, 3, stride=2),
        head=nn.Linear(6, 5),
    )


def classifier(form, **options):
    return Recipe(network(), [(randn(2, 3, 12, 10),)], form, **options)


def dynamic_classifier():
    calls = [(randn(*sizes),) for sizes in ((2, 3, 12, 14), (3, 3, 16, 9), (1, 3, 9, 11))]
    return Recipe(
        network(), calls, dynamic=({0: Dim("n", max=3), 2: Dim("h", min=8, max=16), 3: Dim("w", min=8, max=16)},)
    )


def half_classifier():
    return Recipe(network().half(), [(randn(2, 3, 12, 10).half(),)], tolerance=4e-3)


def channels_last():
    model = Layers(lambda m, x: torch.tanh(m.layer(x)), layer=nn.Conv2d(3, 4, 3))
    return Recipe(model, [(randn(2, 3, 6, 5).to(memory_format=torch.channels_last),)])


def one_channel():
    model = Layers(lambda m, x: m.layer(x), layer=nn.Conv2d(1, 4, 2))
    return Recipe(model, [(randn(1, 6, 5, 1).permute(0, 3, 1, 2),)])


def encoder(form):
    def function(m, x):
        q, k, v = (layer(x).view(1, -1, 2, 8).transpose(1, 2) for layer in (m.q, m.k, m.v))
        x = m.norm(x + F.scaled_dot_product_attention(q, k, v).transpose(1, 2).reshape(1, -1, 16))
        return F.gelu(m.out(x))

    linears = {name: nn.Linear(16, 16) for name in ("q", "k", "v", "out")}
    return Recipe(Layers(function, norm=nn.LayerNorm(16), **linears), [(randn(1, 5, 16),)], form)


def convolutions(form, **options):
    layers = nn.ModuleList([
        nn.Conv2d(4, 6, (3, 2), stride=(2, 1), padding=(1, 2), dilation=(1, 2), groups=2),
        nn.Conv2d(4, 8, (2, 3), stride=(1, 2), groups=4, bias=False),
        nn.ConvTranspose2d(4, 3, (3, 2), stride=(2, 3), padding=(1, 0)),
        nn.ConvTranspose2d(4, 6, 2, stride=2, groups=2),
    ])  # fmt: skip
    model = Layers(
        lambda m, x, y: [*(layer(x) for layer in m.layers), m.line(y)],
        layers=layers,
        line=nn.Conv1d(3, 4, 3, stride=2, padding=1),
    )
    return Recipe(model, [(randn(2, 4, 6, 5), randn(2, 3, 9))], form, **options)


def pools(form):
    def function(m, x):
        return (
            F.max_pool2d(x, (3, 2), (2, 2), (1, 0), (1, 1), ceil_mode=True),
            F.max_pool2d(x, (2, 2), (1, 2), (1, 1), (2, 1)),
            F.avg_pool2d(x, (3, 2), (2, 1), (1, 1), count_include_pad=False),
            F.interpolate(x, (4, 9), mode="bilinear"),
            F.interpolate(x, (9, 4), mode="bilinear", align_corners=True),
            m.prelu(x),
        )

    prelu = nn.PReLU(3)
    prelu.weight.data.uniform_(-1, 1)
    return Recipe(Layers(function, prelu=prelu), [(randn(2, 3, 8, 7),)], form)


def linears(quantization, dtype=torch.float32, tolerance=2e-5):
    model = Layers(lambda m, x: F.relu(m.layer(x)), layer=nn.Linear(64, 7)).to(dtype)
    calls = [(randn(2, rows, 64).to(dtype),) for rows in (3, 5, 1)]
    return Recipe(model, calls, "xnnpack", quantization, ({1: Dim("rows", max=5)},), tolerance=tolerance)


def half_linears():
    """XNNPACK rounds a half row's multiplier to half, and we do not. With this range it is exactly 64."""
    recipe = linears("int4-group", torch.float16, 1e-3)
    for (input,) in recipe.calls:
        input.clamp_(-2, 127 / 64)[..., :2] = torch.tensor([-2, 127 / 64])
    return recipe


def applied(function, *inputs, form):
    return Recipe(Layers(lambda m, *tensors: function(*tensors)), [inputs], form)


def xnnpack_elementwise():
    def function(x, y, positive):
        unary = (torch.abs, torch.ceil, torch.cos, torch.exp, torch.floor, torch.neg, torch.sin, torch.tanh, F.gelu)
        binary = (torch.add, torch.sub, torch.mul, torch.div, torch.minimum, torch.maximum)
        return (
            *(f(x) for f in unary),
            *(f(x, y) for f in binary),
            *(f(positive) for f in (torch.log, torch.sqrt, torch.rsqrt)),
            *(x**2, F.elu(x, 0.7), F.leaky_relu(x, 0.3), x.clamp(-0.5, 0.25), x.softmax(-1)),
        )

    return applied(function, randn(2, 3, 4) * 2, randn(3, 1), torch.rand(5) + 0.1, form="xnnpack")


def both_gelus():
    def function(m, x):
        return F.gelu(m.layer(x), approximate="tanh"), F.gelu(x, approximate="tanh"), F.gelu(x)

    return Recipe(Layers(function, layer=nn.Linear(8, 5)), [(randn(3, 8) * 3,)], tolerance=1e-5)


def xnnpack_shapes():
    def function(x, y):
        joins = (torch.cat([x, y, -x, -y, x + y][:count], count % 3) for count in (2, 3, 4, 5))
        return *joins, x[:, 1:, 1:3], F.pad(x, (1, 2, 0, 1), value=0.5), x @ y.transpose(1, 2), x.view(-1, 8) + 1

    return applied(function, randn(2, 3, 4), randn(2, 3, 4), form="xnnpack")


def mps_elementwise():
    def function(x, y, unit, i, j):
        of_any = (
            "abs asinh atan ceil cos cosh erf exp exp2 floor neg reciprocal relu round sigmoid sign sin sinh tan tanh"
        )
        of_unit = "acos asin atanh log log10 log2 rsqrt sqrt"
        of_two = "add sub mul div fmod remainder minimum eq ne ge gt le lt"
        return (
            *(getattr(torch, name)(x) for name in of_any.split()),
            *(getattr(torch, name)(unit) for name in of_unit.split()),
            *(getattr(torch, name)(x.round(), y) for name in of_two.split()),
            *(torch.acosh(unit + 1), torch.isnan(x.log()), torch.isinf(1 / x.round()), torch.logical_not(x > 0.25)),
            *(i & j, i | j, i ^ j, ~i, i // j, i / j, i * 2.5, i >= 3, i.clamp(-2, 4), x**3, unit ** unit.exp()),
            *(torch.add(x, y, alpha=0.5), torch.div(x, y, rounding_mode="trunc"), torch.where(x > y, x, y)),
            *(F.hardtanh(x, -0.5, 2), F.gelu(x, approximate="tanh"), F.leaky_relu(x, 0.3), x.clamp(min=0.5)),
            *(x.softmax(0), x.log_softmax(1)),
        )

    integers = torch.randint(-9, 9, (6,), dtype=torch.int32), torch.tensor([1, 2, 3, -1, -2, -4], dtype=torch.int32)
    return applied(
        function, randn(3, 4) * 2, torch.tensor([1.0, -2, 2, -1]), torch.rand(5) * 0.9, *integers, form="mps"
    )


def mps_shapes():
    def function(x, y, rows):
        return (
            *(x.permute(2, 0, -2), x.view(-1, 6), y.unsqueeze(1).expand(-1, 2, -1), x[:, :1].squeeze(1), x[:, -1]),
            *(x[..., 1::2], *x.split([1, 3], 2), torch.cat([x, -x], -2), F.pad(x, (1, 0, 2, 1), value=2.0)),
            *(x.mean((0, 2)), y @ y.T, torch.addmm(y[:, :1], y, y.T), x @ x.transpose(1, 2), y[0, 1] * y),
            *(F.embedding(rows, y), y.index_select(1, rows), x[:, rows], y.index_put((rows,), y[0])),
            *(x.slice_scatter(x[..., :2] * 2, 2, -3, -1), F.pixel_shuffle(x.view(1, 4, 3, 2), 2)),
            *(torch.full((3, 4), 1.5) + y, torch.full_like(y, -2.0), torch.arange(0.5, 2.5, 0.5) * y),
            *F.max_pool2d(x, 2, 1, return_indices=True),
        )

    return applied(function, randn(2, 3, 4), randn(3, 4), torch.tensor([2, 0]), form="mps")


# A static program's result may be one step from ours, and a step is under these.
RECIPES = {
    **{f"classifier-{form}": partial(classifier, form) for form in ("portable", "xnnpack", "mps")},
    "classifier-mps-half": partial(classifier, "mps-half", tolerance=2e-3),
    "classifier-half": half_classifier,
    "classifier-dynamic": dynamic_classifier,
    "classifier-external": partial(classifier, "xnnpack", external=True),
    "classifier-int8": partial(classifier, "xnnpack", quantization="channel", tolerance=5e-3),
    "channels-last": channels_last,
    "one-channel": one_channel,
    **{f"encoder-{form}": partial(encoder, form) for form in ("portable", "xnnpack", "mps")},
    **{f"convolutions-{form}": partial(convolutions, form) for form in ("xnnpack", "mps")},
    **{
        f"convolutions-int8-{scheme}": partial(convolutions, "xnnpack", quantization=scheme, tolerance=2e-2)
        for scheme in ("tensor", "channel")
    },
    **{f"pools-{form}": partial(pools, form) for form in ("xnnpack", "mps")},
    **{f"linear-{scheme}": partial(linears, scheme) for scheme in ("dynamic", "int4", "int4-group")},
    "linear-int4-half": half_linears,
    "elementwise-xnnpack": xnnpack_elementwise,
    "elementwise-mps": mps_elementwise,
    "gelu-1-6-xnnpack": both_gelus,
    "shapes-xnnpack": xnnpack_shapes,
    "shapes-mps": mps_shapes,
}
