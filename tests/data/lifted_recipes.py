"""The programs that export_payloads.py lowers to fx graphs, Vulkan and Core ML. They need ExecuTorch 1.6."""

from dataclasses import replace
from functools import partial

import torch
from payload_recipes import Layers, Recipe, applied, classifier, convolutions, dynamic_classifier, encoder, pools
from torch import nn, randn
from torch.export import Dim
from torch.nn import functional as F


def in_form(recipe, form, **changes):
    return replace(recipe(), form=form, **changes)


def arithmetic(form):
    def function(x, y, unit, i, j):
        of_any = "abs atan ceil cos cosh erf exp exp2 floor neg relu round sigmoid sign sin sinh square tan tanh"
        of_two = "add sub mul div floor_divide remainder maximum minimum eq ne ge gt le lt"
        return (
            *(getattr(torch, name)(x) for name in of_any.split()),
            *(getattr(torch, name)(unit) for name in ["acos", "asin", "atanh", "log", "reciprocal", "rsqrt", "sqrt"]),
            *(getattr(torch, name)(x.round(), y) for name in of_two.split()),
            *(getattr(torch, f"logical_{name}")(x > 0, y > 0) for name in ("and", "or", "xor")),
            *(torch.logical_not(x > 1), i // j, i % j, i * j - 1, i * 2.5, x.int(), x**3, unit ** unit.exp()),
            *(torch.add(x, y, alpha=0.5), torch.where(x > y, x, y), x.clamp(min=0.5), x.clamp(-1, 1)),
        )

    integers = torch.randint(-9, 9, (6,)), torch.tensor([1, 2, 3, -1, -2, -4])
    return applied(
        function, randn(3, 4) * 2, torch.tensor([1.0, -2, 2, -1]), torch.rand(5) * 0.8 + 0.1, *integers, form=form
    )


def activations(form):
    def function(m, x):
        plain = (F.silu, F.gelu, F.hardswish, F.hardsigmoid, F.relu6, F.softplus, F.softsign, F.mish, F.selu)
        return (
            *(activation(x) for activation in plain),
            *(
                F.leaky_relu(x, 0.3),
                F.elu(x, 0.7),
                F.softplus(x, 2),
                F.threshold(x, 0.5, 0.5),
                F.threshold(x, 0.1, 2.0),
            ),
            *(m.prelu(x), x.softmax(1), x.log_softmax(-1)),
        )

    return Recipe(Layers(function, prelu=nn.PReLU(3, -0.4)), [(randn(2, 3, 4, 2) * 3,)], form)


def shapes(form):
    def function(x, y):
        return (
            *(x.permute(2, 0, -2), x.view(-1, 6), y.unsqueeze(1).expand(-1, 2, -1), x[:, :1].squeeze(1), x[:, -1]),
            *(x[..., 1::2], x[:, -2:, :-1], *x.split([1, 3], 2), *x.chunk(2, 2), torch.cat([x, -x], -2), x.flip(0, 2)),
            *(torch.stack([y, y * 2], 1), y.repeat(2, 1, 3), x.roll(1, 2), y.tril(), y.triu(1), y @ y.T, x @ x.mT),
            *(F.pad(x, (1, 0, 2, 1), value=2.0), F.pad(x, (2, 1), "reflect"), F.pad(x, (1, 2, 0, 1), "replicate")),
            *(F.pixel_shuffle(x.view(1, 4, 3, 2), 2), F.pixel_unshuffle(x.view(1, 1, 6, 4), 2), torch.ones_like(y) + y),
            torch.einsum("nchw,nwhu->nchu", x.view(1, 2, 3, 4), x.view(1, 4, 3, 2)),
        )

    return applied(function, randn(2, 3, 4), randn(3, 4), form=form)


def indexing(form):
    def function(m, x, y, rows, places):
        changed = x.clone()
        changed[:, 1:, ::2] = y[1:, :2]
        return (
            *(
                m.table(rows),
                y.index_select(1, rows),
                x[:, rows],
                x[:, rows - 3],
                x[rows // 2, rows],
                x.gather(2, places),
            ),
            *(y.index_put((rows,), y[:2]), y.index_put((rows, rows), y[0, :2], accumulate=True), changed),
            *(x.scatter(2, places[..., :1], -x[..., :1]), x.scatter_add(2, places, x[..., :2]), F.one_hot(rows, 4)),
            *(y.masked_fill(y > 0, 3), x.select_scatter(y, 0, 1)),
        )

    inputs = randn(2, 3, 4), randn(3, 4), torch.tensor([2, 0]), torch.randint(0, 4, (2, 3, 2))
    return Recipe(Layers(function, table=nn.Embedding(5, 3)), [inputs], form)


def reductions(form):
    def function(m, x):
        return (
            *(x.sum(1), x.mean((0, 2), True), x.amax(-1), x.amin((0, 1)), x.prod(2), x.norm(dim=1), x.var(1), x.sum()),
            *(x.argmax(1), x.argmin(2, True), *x.max(1), x.cumsum(1), *x.sort(2), *x.topk(2, 1, False), (x > 1).any(1)),
            *(m.layer(x), m.group(x), m.instance(x), m.batch(x), F.rms_norm(x, [5], x[0, 0], 1e-9), x.logsumexp(1)),
        )

    norms = {"layer": nn.LayerNorm([4, 5]), "group": nn.GroupNorm(2, 4), "batch": nn.BatchNorm1d(4)}
    model = Layers(function, instance=nn.InstanceNorm1d(4, affine=True), **norms)
    for tensor in (*model.parameters(), model.batch.running_mean, model.batch.running_var):
        tensor.data.uniform_(0.5, 1.5)
    return Recipe(model, [(randn(2, 4, 5),)], form)


def images(form):
    def function(m, x, grid):
        volume, row = x.view(1, 2, 3, 4, 7), x.flatten(2)
        return (
            *(F.avg_pool2d(x, 3, 2, 1, ceil_mode=True), F.adaptive_avg_pool2d(x, (2, 1)), F.max_pool1d(row, 3, 2, 1)),
            *(F.avg_pool1d(row, 4, 3), F.max_pool3d(volume, 2, ceil_mode=True), F.avg_pool3d(volume, 2, 1, 1)),
            *(F.interpolate(x, scale_factor=2), F.interpolate(x, scale_factor=1.5), F.interpolate(x, (5, 9))),
            *(F.interpolate(x, (5, 9), mode="bilinear", align_corners=corners) for corners in (False, True)),
            *(m.same(x), m.up(x), m.volume(volume), F.grid_sample(x, grid, align_corners=False)),
            F.grid_sample(x, grid, "nearest", "reflection", align_corners=True),
        )

    layers = {"same": nn.Conv2d(3, 2, (2, 4), padding="same"), "up": nn.ConvTranspose2d(3, 2, 3, 2, 1, 1)}
    model = Layers(function, volume=nn.Conv3d(2, 2, 2, padding=1), **layers)
    return Recipe(model, [(randn(1, 3, 8, 7), randn(1, 2, 3, 2))], form)


def expanded_sizes(form):
    """The two inputs' lengths are equal, which their file does not say."""

    def function(m, x, y):
        return x * y.expand_as(x).cumsum(2), x.sum(1, keepdim=True).expand_as(x).cumsum(1)

    length = Dim("length", min=2, max=5)
    calls = [(randn(rows, 3, 2), randn(rows, 3, 1)) for rows in (3, 5, 2)]
    return Recipe(Layers(function), calls, form, dynamic=({0: length}, {0: length}))


def dynamic_sizes(form):
    """Sizes that are computed from an input's."""

    def function(m, x, image):
        length = x.shape[1]
        x = x + m.table(torch.arange(length)) + m.places[:length]
        heads = x.view(2, length, 2, 3).transpose(1, 2)
        mixed = ((heads @ heads.mT).softmax(-1) @ heads).transpose(1, 2).reshape(2 * length, 6)
        joined = torch.cat([x[:, 1:], torch.zeros(2, length + 1, 6)], 1)
        return mixed, joined, x[:, -1], x[:, :1].expand(2, length, 6), F.interpolate(image, scale_factor=2).flatten(2)

    model = Layers(function, table=nn.Embedding(9, 6), places=nn.Parameter(randn(9, 6)))
    calls = [(randn(2, length, 6), randn(1, 2, height, 3)) for length, height in ((5, 4), (8, 3), (3, 6))]
    return Recipe(model, calls, form, dynamic=({1: Dim("length", min=3, max=8)}, {2: Dim("height", min=3, max=6)}))


def cache(form, tolerance=2e-5):
    """Rows of state that a position picks, and a running total."""

    def function(m, x, position):
        m.rows.index_copy_(1, position, m.layer(x))
        m.total.add_(x.sum(1))
        return (x @ m.rows.mT).softmax(-1) @ m.rows, m.total * 2

    model = Layers(function, layer=nn.Linear(4, 4))
    model.register_buffer("rows", torch.zeros(1, 6, 4), persistent=form != "native")
    model.register_buffer("total", torch.zeros(1, 4) if form.startswith("coreml") else torch.ones(1, 4))
    return Recipe(model, [(randn(1, 1, 4), torch.tensor([at])) for at in (0, 1, 4, 1)], form, tolerance=tolerance)


def window_at_position(form):
    def function(m, x, position):
        start = position[0].item()
        torch._check(start >= 0)
        torch._check(start + 2 <= 7)
        return x + m.table.narrow(0, start, 2)

    model = Layers(function, table=nn.Parameter(randn(7, 3)))
    return Recipe(model, [(randn(2, 3), torch.tensor([at])) for at in (1, 5, 0)], form)


def branches():
    def function(m, x):
        def inner(y):
            return torch.cond(y.amax() > 2, lambda z: z.sin(), lambda z: m.layer(z), (y,))

        y = torch.cond(x.sum() > 0, lambda y: inner(y * 2), lambda y: y.relu() - 1, (x + 1,))
        return y * x

    calls = [(torch.full((rows, 3), fill),) for rows, fill in ((2, 3.0), (4, -0.5), (3, -0.1), (2, 0.0))]
    calls.append((torch.tensor([[-0.5, -0.2, 0.0], [0.0, 0.0, 0.0]]) + torch.tensor([0.3, 0, 0]),))
    return Recipe(Layers(function, layer=nn.Linear(3, 3)), calls, "native", dynamic=({0: Dim("rows", min=2, max=4)},))


def attention(form):
    def function(q, k, v, mask):
        attend = F.scaled_dot_product_attention
        shared = k[:, :2], v[:, :2]
        return (
            attend(q, k, v, is_causal=True),
            attend(q, k, v, mask > 0),
            attend(q, *shared, mask, scale=0.2, enable_gqa=True),
        )

    return applied(function, *randn(3, 1, 4, 3, 8), randn(3, 3) + 3 * torch.eye(3), form=form)


def native_operators():
    from executorch.backends.native import custom_ops  # noqa: F401

    def function(x, places, frequencies):
        rope = torch.ops.native.rope
        return (
            rope(x, places, frequencies),
            rope(x, places, frequencies[:3], True, 0.5),
            rope(x, places, frequencies[:2]),
        )

    return applied(function, randn(2, 2, 3, 8), torch.tensor([[4, 0, 7]]), torch.rand(4), form="native")


def k_quants():
    """Random blocks, with modest scales."""
    from executorch.extension.llm.export.gguf import ExportableGGUFTensor

    def packed(layer, codec, size, scales):
        blocks = torch.randint(0, 256, (3, size), dtype=torch.uint8)
        blocks[:, scales] = (torch.rand(3, (scales.stop - scales.start) // 2) / 2000).half().view(torch.uint8)
        layer.weight = nn.Parameter(ExportableGGUFTensor.from_raw(blocks, codec, torch.float32), requires_grad=False)
        return layer

    codecs = (("q4_k", 144, slice(0, 4)), ("q5_k", 176, slice(0, 4)), ("q6_k", 210, slice(208, 210)))
    layers = nn.ModuleList(packed(nn.Linear(256, 3), *codec) for codec in codecs)
    table = packed(nn.Embedding(3, 256), *codecs[0])
    model = Layers(lambda m, rows: [layer(m.table(rows)) for layer in m.layers], layers=layers, table=table)
    return Recipe(model, [(torch.tensor([2, 0]),)], "native")


def dynamic_int4(form):
    model = Layers(lambda m, x: F.relu(m.layer(x)), layer=nn.Linear(64, 8))
    return Recipe(model, [(randn(2, rows, 64),) for rows in (3, 5, 1)], form, "int4-group", ({1: Dim("rows", max=5)},))


def narrow_weights(form, quantization, tolerance=2e-5):
    model = Layers(lambda m, rows: m.layer(m.table(rows)), table=nn.Embedding(256, 64), layer=nn.Linear(64, 64))
    return Recipe(model, [(torch.tensor([[2, 0, 8]]),)], form, quantization, tolerance=tolerance)


def vulkan_operators():
    from executorch.backends.vulkan import custom_ops_lib  # noqa: F401

    def function(q, k, cos, sin, labels):
        vulkan, rows = torch.ops.et_vk, q[0, :, 0]
        return (
            *vulkan.apply_rotary_emb(q, k, cos[:3, :4], sin[:3, :4]),
            *vulkan.apply_rotary_emb_hf(q, k, cos, sin, 2),
            *(vulkan.apply_rotary_emb_interleaved(q[:, :, 0], cos[:3]), vulkan.grid_priors(q, 4, 0.5)),
            *(vulkan.swiglu(q, k), vulkan.sdpa(q, k, -k, cos[:2, :2], 0.3), vulkan.linear_dW(rows, sin[:3])),
            *vulkan.fused_ce(rows, labels, 2.0),
        )

    inputs = *randn(2, 1, 3, 2, 8), *randn(2, 6, 8), torch.tensor([3, -1, 0])
    return applied(function, *inputs, form="vulkan")


def static_int8(form):
    def function(m, x):
        x = F.relu(m.first(x))
        x = F.relu(m.pointwise(m.depthwise(x)) + x)
        return m.head(F.pixel_shuffle(m.grouped(x), 2).mean((2, 3))), m.up(x)

    model = Layers(
        function,
        first=nn.Conv2d(3, 8, 3, 2, 1),
        depthwise=nn.Conv2d(8, 8, 3, padding=1, groups=8),
        pointwise=nn.Conv2d(8, 8, 1),
        grouped=nn.Conv2d(8, 24, (3, 2), groups=2),
        up=nn.ConvTranspose2d(8, 3, 2, 2),
        head=nn.Linear(6, 5),
    )
    return Recipe(model, [(randn(1, 3, 9, 8),)], form, "channel", tolerance=1e-2)


def scripted(function, *calls, form="coreml-17", compress=None, tolerance=2e-5, **layers):
    """What the Core ML converter writes only for TorchScript, or only after it has compressed a model."""
    model = function if isinstance(function, nn.Module) else Layers(function, **layers)
    return Recipe(model, list(calls), form, tolerance=tolerance, converts=True, compress=compress)


def recurrent():
    def function(m, x):
        both, (hidden, memory) = m.both(x)
        return both, hidden, memory, m.lstm(x)[0], *m.rnn(x), *m.gru(x)

    layers = {
        "lstm": nn.LSTM(3, 2),
        "both": nn.LSTM(3, 2, bidirectional=True),
        "rnn": nn.RNN(3, 2),
        "gru": nn.GRU(3, 2),
    }
    return scripted(function, (randn(3, 2, 3),), **layers)


@torch.jit.script_if_tracing
def _either(x, y):
    if bool(x.sum() > 0):
        return x * 2 + y
    return y.relu() - x


def scripted_control():
    def function(m, x, y, theta):
        grid = F.affine_grid(theta, [1, 1, 3, 4], align_corners=True)
        return _either(x, y), F.grid_sample(y.view(1, 1, 2, 3), grid, align_corners=True), (y > 0).nonzero()

    y, theta = randn(2, 3), randn(1, 2, 3)
    return scripted(function, (torch.ones(2, 3), y, theta), (-torch.ones(2, 3), y.flip(0), theta))


def compressed(form, *steps, tolerance=2e-5):
    """The weights have few values and many zeros, so palettes and masks lose nothing."""
    import coremltools.optimize.coreml as optimize

    configurations = {
        "prune": (optimize.prune_weights, partial(optimize.OpThresholdPrunerConfig, 1e-3, 0.1)),
        "palette": (optimize.palettize_weights, partial(optimize.OpPalettizerConfig, "unique")),
        "vectors": (optimize.palettize_weights, partial(optimize.OpPalettizerConfig, "kmeans", 4, cluster_dim=2)),
        "bytes": (optimize.linear_quantize_weights, partial(optimize.OpLinearQuantizerConfig, "linear")),
    }

    def compress(model):
        for index, (apply, configuration) in enumerate(map(configurations.get, steps)):
            config = optimize.OptimizationConfig(configuration(weight_threshold=1))
            model = apply(model, config, **({"joint_compression": True} if index else {}))
        return model

    layer = nn.Linear(16, 8, bias=False)
    layer.weight.data = torch.tensor([0, 0, 0.75, -0.25, 0.5])[torch.randint(0, 5, (8, 16))]
    return scripted(layer, (randn(2, 16),), form=form, compress=compress, tolerance=tolerance)


def _each(recipe, *forms):
    return {f"{recipe.__name__.replace('_', '-')}-{form}": partial(recipe, form) for form in forms}


_COMMON = ("native", "vulkan", "coreml-17")
RECIPES = {
    **_each(classifier, "cpu", *_COMMON),
    **{f"classifier-{form}": partial(classifier, form, tolerance=4e-3) for form in ("vulkan-half", "coreml-half")},
    **{f"classifier-dynamic-{form}": partial(in_form, dynamic_classifier, form) for form in _COMMON},
    **_each(encoder, "cpu", "native", "coreml-15", "coreml-18"),
    **_each(convolutions, "vulkan", "coreml-16"),
    **_each(pools, "vulkan"),
    **_each(arithmetic, *_COMMON),
    **_each(activations, "vulkan", "coreml-16"),
    **_each(shapes, *_COMMON),
    **_each(indexing, "vulkan", "coreml-15", "coreml-18"),
    **_each(reductions, "cpu", *_COMMON),
    **_each(images, "native", "coreml-17"),
    **_each(dynamic_sizes, *_COMMON),
    **_each(expanded_sizes, "coreml-17"),
    **_each(attention, "native"),
    **_each(window_at_position, "vulkan", "coreml-17"),
    **_each(cache, "native", "vulkan", "coreml-17"),
    "cache-coreml-half": partial(cache, "coreml-half", 1e-2),
    **_each(static_int8, "vulkan", "coreml-17"),
    "branches-native": branches,
    "operators-native": native_operators,
    "operators-vulkan": vulkan_operators,
    "k-quants-native": k_quants,
    **_each(dynamic_int4, "native", "vulkan"),
    **{
        f"weights-int4-{form}": partial(narrow_weights, form, "weights-int4")
        for form in ("native", "vulkan", "coreml-18")
    },
    **{f"weights-{bits}-by-row-vulkan": partial(narrow_weights, "vulkan", f"rows-{bits}") for bits in ("int4", "int8")},
    "recurrent-coreml-17": recurrent,
    "control-coreml-17": scripted_control,
    **{
        f"{step}-coreml-{os}": partial(compressed, f"coreml-{os}", step)
        for step in ("prune", "palette")
        for os in (16, 18)
    },
    "vectors-coreml-18": partial(compressed, "coreml-18", "vectors"),
    "prune-palette-coreml-18": partial(compressed, "coreml-18", "prune", "palette"),
    "prune-bytes-coreml-18": partial(compressed, "coreml-18", "prune", "bytes", tolerance=2e-2),
    "palette-bytes-coreml-18": partial(compressed, "coreml-18", "palette", "bytes", tolerance=2e-2),
}
