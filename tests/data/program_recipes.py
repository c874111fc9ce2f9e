"""What each test program is: a function per program, named as its file is, that gives a `Recipe`."""

from dataclasses import dataclass, field

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir.dialects._ops import ops
from executorch.exir.passes import MemoryPlanningPass
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from executorch.extension.llm.custom_ops import custom_ops  # noqa: F401  Registers the llama operators.
from program_models import CachedAttention, Cnn, Encoder, Function, Keywords, Nested, convolution, mlp
from sampling import packed_experts
from torch import nn, randn, tensor
from torch._higher_order_ops.map import map as map_rows
from torch._higher_order_ops.scan import scan as scan_rows
from torch.export import Dim

RECIPES = {}


@dataclass(frozen=True)
class Call:
    args: tuple = ()
    kwargs: dict = field(default_factory=dict)
    method: str = "forward"


@dataclass(frozen=True)
class Recipe:
    """A method is traced on its first call. `config` holds arguments of `ExecutorchBackendConfig`."""

    methods: dict[str, nn.Module]
    calls: list[Call]
    dynamic: tuple | None = None
    config: dict = field(default_factory=dict)
    constants: dict = field(default_factory=dict)
    partitioner: list | None = None
    tolerance: float = 1e-5
    bundled: bool = False


def recipe(function):
    RECIPES[function.__name__.replace("_", "-")] = function
    return function


def forward(model, *calls, **options):
    """One method. `model` may be a function, and a call may be a tuple of arguments or the only argument."""
    calls = [call if isinstance(call, Call) else Call(call if isinstance(call, tuple) else (call,)) for call in calls]
    return Recipe({"forward": model if isinstance(model, nn.Module) else Function(model)}, calls, **options)


def sentence(length, visible, batch=1):
    return torch.randint(50, (batch, length)), (torch.arange(length) < visible).long().repeat(batch, 1)


@recipe
def add():
    return forward(torch.add, (tensor([1.0]), tensor([1.0])), (tensor([2.5]), tensor([-4.0])))


@recipe
def cnn():
    return forward(Cnn(), randn(1, 3, 16, 16), randn(1, 3, 16, 16))


@recipe
def cnn_xnnpack():
    return forward(Cnn(), randn(1, 3, 16, 16), randn(1, 3, 16, 16), partitioner=[XnnpackPartitioner()])


@recipe
def encoder():
    return forward(Encoder(), sentence(10, 7, batch=2), sentence(10, 10, batch=2))


@recipe
def dynamic_batch():
    return forward(mlp(), *(randn(rows, 8) for rows in (3, 8, 1, 5)), dynamic=({0: Dim("batch", min=1, max=8)},))


@recipe
def dynamic_sequence():
    length = {1: Dim("length", min=1, max=24)}
    return forward(
        Encoder(), sentence(9, 6), sentence(24, 20), sentence(1, 1), sentence(5, 5), dynamic=(length, length)
    )


@recipe
def dynamic_image():
    images = [randn(1, 3, *size) for size in ((16, 20), (32, 32), (13, 9), (8, 30))]
    return forward(Cnn(), *images, dynamic=({2: Dim("height", min=8, max=32), 3: Dim("width", min=8, max=32)},))


@recipe
def resized_volume():
    layers = nn.ReplicationPad3d(1), nn.Conv3d(1, 2, 3), nn.MaxPool3d(2), nn.Upsample(scale_factor=2, mode="trilinear")
    return forward(nn.Sequential(*layers), randn(1, 1, 4, 6, 5))


@recipe
def resized_dynamic_image():
    model = nn.Sequential(nn.ReflectionPad2d((2, 1, 1, 0)), nn.Upsample(scale_factor=1.3, mode="bicubic"))
    images = [randn(1, 2, 4, width) for width in (6, 12, 7)]
    return forward(model, *images, dynamic=({3: Dim.DYNAMIC(min=4, max=12)},))


@recipe
def data_dependent_shape():
    def positives(x):
        places = torch.nonzero(x > 0)
        return places, (places * 2).sum(1)

    return forward(positives, randn(3, 4), torch.ones(3, 4), -torch.ones(3, 4), randn(3, 4))


@recipe
def cond():
    def choose(x, y):
        return torch.cond(x.sum() > 0, lambda x, y: x.sin() + y, lambda x, y: x * y - 1, (x, y)) * 2

    return forward(choose, *((sign * torch.rand(2, 3), randn(2, 3)) for sign in (1, -1, 1)))


@recipe
def cond_nested():
    def inner(x, y):
        return torch.cond(y.sum() > 0, lambda x, y: x + y, lambda x, y: x - y, (x, y)).tanh()

    def choose(x, y):
        return torch.cond(x.sum() > 0, inner, lambda x, y: x * y, (x, y)) + x

    return forward(choose, *((a * torch.rand(4), b * torch.rand(4)) for a, b in ((1, 1), (-1, 1), (1, -1), (-1, -1))))


@recipe
def cond_view():
    """The exporter places the view at the allocation of the moves' target, which no instruction writes."""

    def choose(x):
        chosen = torch.cond(x.sum() > 0, lambda x: x.exp(), lambda x: x * 3, (x,))
        return chosen.view(3, 2) + torch.arange(2.0)

    return forward(choose, *(sign * torch.rand(2, 3) for sign in (1, -1, 1)))


@recipe
def cond_dynamic():
    def choose(x):
        return torch.cond(x.sum() > 0, lambda x: x.softmax(0), lambda x: x - x.mean(0), (x,)).view(-1) * 2

    calls = (sign * torch.rand(rows, 3) for sign, rows in ((1, 4), (-1, 6), (1, 2), (-1, 3)))
    return forward(choose, *calls, dynamic=({0: Dim("rows", min=2, max=6)},))


@recipe
def map():
    def rows(xs, y):
        return map_rows(lambda x, y: (x * y).softmax(0), xs, y) + 1

    return forward(rows, (randn(4, 3), randn(3)), (randn(4, 3), randn(3)))


@recipe
def scan():
    def step(carry, x):
        following = (carry + x).tanh()
        return following, following * x

    return forward(lambda first, xs: scan_rows(step, first, xs), (randn(3), randn(5, 3)), (randn(3), randn(5, 3)))


def running_total(module, x):
    module.total.add_(x)
    module.count.add_(1)
    return module.total / module.count


@recipe
def state_unnamed():
    model = Function(running_total, total=torch.zeros(3), count=torch.zeros(1, dtype=torch.int64))
    return forward(model, randn(3), randn(3), randn(3))


@recipe
def state_named():
    model = Function(running_total, total=tensor([1.0, 2.0, 3.0]), count=tensor([10]))
    config = {"emit_mutable_buffer_names": True, "passes": [InitializedMutableBufferPass(["total", "count"])]}
    return forward(model, randn(3), randn(3), randn(3), config=config)


def cached_attention(**config):
    calls = [(randn(1, 1, 4), tensor([position])) for position in (0, 1, 2, 3, 1, 4, 5)]
    return forward(CachedAttention(), *calls, config={"emit_mutable_buffer_names": True, **config})


@recipe
def kv_cache():
    return cached_attention()


@recipe
def kv_cache_in_place():
    return cached_attention(run_reinplace_pass=True)


@recipe
def in_place():
    def chain(x, rows, values):
        y = (x * 2).index_put((rows,), values)
        # Nothing reads y after this: the exporter would overwrite it all the same.
        return torch.relu(y + x) * x.sum()

    config = {"run_reinplace_pass": True, "reinplace_extra_ops": {ops.edge.aten.relu.default, ops.edge.aten.add.Tensor}}
    return forward(chain, *((randn(4, 3), tensor(rows), randn(2, 3)) for rows in ([0, 2], [3, 1])), config=config)


@recipe
def state_shared():
    total = torch.zeros(3)
    methods = {
        "deposit": Function(lambda module, x: module.total.add_(x).sum(), total=total),
        "scale": Function(lambda module, x: module.total.mul_(x).sum(), total=total),
        "read": Function(lambda module, x: module.total + x, total=total),
    }
    calls = [Call((randn(3),), method=name) for name in ("deposit", "read", "scale", "deposit", "read")]
    config = {"memory_planning_pass": MemoryPlanningPass(share_mutable_buffers=True), "emit_mutable_buffer_names": True}
    return Recipe(methods, calls, config=config)


@recipe
def state_shared_unnamed():
    """One method only overwrites the buffer, and one does not touch it."""
    total = torch.zeros(64)
    methods = {
        "deposit": Function(lambda module, x: module.total.add_(x).sum(), total=total),
        "other": Function(lambda x: (x.exp() + x).softmax(0) * x),
        "read": Function(lambda module, x: module.total + x, total=total),
        "replace": Function(lambda module, x: module.total.copy_(x * 2).sum(), total=total),
    }
    names = ("deposit", "read", "other", "deposit", "replace", "read", "other", "deposit")
    config = {"memory_planning_pass": MemoryPlanningPass(share_mutable_buffers=True)}
    return Recipe(methods, [Call((randn(64),), method=name) for name in names], config=config)


@recipe
def mutated_input():
    return forward(lambda x, y: x.add_(y) * 2, (randn(2, 3), randn(2, 3)), (randn(2, 3), randn(2, 3)))


@recipe
def several_methods():
    layer = nn.Linear(8, 3)
    methods = {"encode": layer, "decode": nn.Linear(3, 8), "forward": nn.Sequential(layer, nn.Softmax(-1))}
    constants = {"width": 8, "rate": 0.25, "causal": True, "title": "tiny", "stops": [2, 7], "table": randn(2, 2)}
    calls = [Call((randn(2, width),), method=name) for name, width in (("encode", 8), ("decode", 3), ("forward", 8))]
    return Recipe(methods, calls + [Call(method=name) for name in constants], constants=constants)


@recipe
def scalars():
    def mix(x, count, factor, negate):
        return (-x if negate else x) * factor + count, count + 1, factor, negate

    return forward(mix, (randn(3), 4, 0.5, True), (randn(3), 4, 0.5, True))


@recipe
def scalar_outputs():
    """Integers that are only known at run time: a size, and a tensor's element."""
    calls = ((randn(rows, 2), tensor(item)) for rows, item in ((3, 7), (5, -2)))
    return forward(
        lambda x, n: (x + 1, x.shape[0] * 2, n.item()), *calls, dynamic=({0: Dim("rows", min=2, max=6)}, None)
    )


@recipe
def keyword_inputs():
    return forward(Keywords(), *(Call((randn(3),), {"scale": randn(3), "shift": randn(3)}) for _ in range(2)))


@recipe
def nested_inputs():
    def call():
        return Call(((randn(2), randn(2)), {"weight": randn(2), "items": [randn(2), randn(2)]}), {"extra": randn(2)})

    return forward(Nested(), call(), call())


@recipe
def unplanned():
    model = Function(lambda module, x, y: (module.layers(x) + y, x * 2), layers=mlp())
    planning = MemoryPlanningPass(alloc_graph_input=False, alloc_graph_output=False)
    return forward(model, *((randn(2, 8), randn(2, 4)) for _ in range(2)), config={"memory_planning_pass": planning})


class ArenaPerOperator(MemoryPlanningPass):
    def run(self, graph_module, graph_signature=None):
        arenas = {torch.ops.aten.addmm.out: 2, torch.ops.aten.relu.out: 3}
        for node in graph_module.graph.nodes:
            if node.target in arenas:
                node.meta["spec"].mem_id = arenas[node.target]
        return super().run(graph_module, graph_signature)


@recipe
def several_arenas():
    return forward(mlp(), randn(2, 8), randn(2, 8), config={"memory_planning_pass": ArenaPerOperator()})


def channels_last_images(channels):
    layers = nn.Sequential(convolution(channels, 4, 3), nn.ReLU(), nn.Conv2d(4, channels, 1))
    model = Function(lambda module, x: module.layers(x) + x, layers=layers)
    return forward(model, *(randn(2, 5, 6, channels).permute(0, 3, 1, 2) for _ in range(2)))


@recipe
def channels_last():
    return channels_last_images(3)


@recipe
def channels_last_one_channel():
    return channels_last_images(1)


@recipe
def bfloat16():
    return forward(mlp().bfloat16(), randn(2, 8).bfloat16(), randn(2, 8).bfloat16(), tolerance=4e-3)


@recipe
def half():
    return forward(mlp().half(), randn(2, 8).half(), randn(2, 8).half(), tolerance=5e-4)


@recipe
def external_weights():
    return forward(mlp(), randn(2, 8), randn(2, 8), config={"external_constants": lambda node: "external-weights"})


@recipe
def external_weights_split():
    def file_of(node):
        return f"external-weights-split-{'biases' if 'bias' in node.name else 'matrices'}"

    return forward(mlp(), randn(2, 8), randn(2, 8), config={"external_constants": file_of})


@recipe
def bundled():
    methods = {"forward": mlp(), "scale": Function(lambda x, factor: x * factor)}
    calls = [Call((randn(2, 8),)), Call((randn(2, 8),)), Call((randn(3), 3), method="scale")]
    return Recipe(methods, calls, bundled=True)


@recipe
def custom_operator():
    def model(x, y):
        return torch.ops.example.scaled_add(x.relu(), y, 0.5) * y

    return forward(model, (randn(2, 3), randn(2, 3)), (randn(2, 3), randn(2, 3)))


@recipe
def custom_mutating_operator():
    def model(module, x):
        doubled = torch.ops.example.accumulate(x.relu(), module.total)
        return doubled + module.total

    calls = (randn(2, 3) for _ in range(3))
    return forward(Function(model, total=torch.zeros(2, 3)), *calls, config={"emit_mutable_buffer_names": True})


@recipe
def delta_rule_1_6():
    """Four query heads read two states, which carry over from call to call."""

    def model(module, x):
        heads = module.project(x).unflatten(2, (8, 4)).transpose(1, 2)
        query, key, value = (part.contiguous() for part in heads.split([4, 2, 2], 1))
        decay, beta = (part.contiguous() for part in module.gates(x).sigmoid().transpose(1, 2).chunk(2, 1))
        result, state = torch.ops.llama.gated_delta_rule(query, key, value, decay, beta, module.memory)
        module.memory.copy_(state)
        return result.softmax(-1).transpose(1, 2).flatten(2)

    parts = {"project": nn.Linear(6, 32), "gates": nn.Linear(6, 4), "memory": torch.zeros(1, 2, 4, 4)}
    calls = (randn(1, length, 6) for length in (3, 1, 5))
    return forward(Function(model, **parts), *calls, dynamic=({1: Dim("length", max=5)},))


@recipe
def experts_1_6():
    def model(module, x):
        weights = (module.gate, module.bias, module.w13, module.w2)
        return x + torch.ops.llama.quantized_moe_ffn(x.tanh(), *weights, 2, 4, 16, 32, 16, 4, "sigmoid", 1.5)

    packed = {"w13": packed_experts(4, 32, 32, 16, 4), "w2": packed_experts(4, 32, 16, 16, 4)}
    module = Function(model, gate=randn(4, 32), bias=randn(4) / 4, **packed)
    return forward(module, randn(3, 32), randn(1, 32), dynamic=({0: Dim("tokens", max=4)},))
