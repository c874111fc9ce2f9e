"""Lowering a traced model in each form that the test programs have."""

import logging

import torch
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
from executorch.exir.backend.compile_spec_schema import CompileSpec

FORMS = (
    *("portable", "xnnpack", "mps", "mps-half", "cpu", "native", "vulkan", "vulkan-half"),
    *("coreml-15", "coreml-16", "coreml-17", "coreml-18", "coreml-half"),
)


def lowered(traced, form):
    """The edge program. Each backend is imported when it is asked for, since no one ExecuTorch has them all."""
    family, _, variant = form.partition("-")
    options = _OPTIONS[family](variant)
    options.setdefault("compile_config", EdgeCompileConfig(_check_ir_validity=False))
    return to_edge_transform_and_lower(traced, **options)


def _xnnpack(variant):
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

    return {"partitioner": [XnnpackPartitioner()]}


def _mps(variant):
    from executorch.backends.apple.mps.operators.node_visitor import NodeVisitor
    from executorch.backends.apple.mps.partition import MPSPartitioner

    logging.root.setLevel(logging.WARNING)  # Importing it turns on debugging output.
    # It would otherwise give a number the id that it had in an earlier program.
    NodeVisitor._tensor_to_id.clear()
    return {"partitioner": [MPSPartitioner([CompileSpec("use_fp16", bytes([variant == "half"]))])]}


def _cpu(variant):
    from executorch.backends.cpu.partitioner import CPUPartitioner

    return {"partitioner": [CPUPartitioner()]}


def _native(variant):
    from executorch.backends.native.partitioner import NativePartitioner
    from executorch.backends.native.passes import get_default_passes

    return {"partitioner": [NativePartitioner(external_constants_tag=None)], "transform_passes": get_default_passes()}


def _vulkan(variant):
    from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner

    return {"partitioner": [VulkanPartitioner({"force_fp16": variant == "half", "alias_buffer_mutations": True})]}


def coreml_settings(variant):
    """The oldest system that is to run the model, and the type that it computes in."""
    import coremltools as ct

    target = getattr(ct.target, "iOS18" if variant == "half" else f"iOS{variant}")
    precision = ct.precision.FLOAT16 if variant == "half" else ct.precision.FLOAT32
    return {"minimum_deployment_target": target, "compute_precision": precision}


def _coreml(variant):
    from executorch.backends.apple.coreml.compiler import CoreMLBackend
    from executorch.backends.apple.coreml.partition import CoreMLPartitioner

    specs = CoreMLBackend.generate_compile_specs(**coreml_settings(variant))
    partitioner = CoreMLPartitioner(compile_specs=specs, take_over_mutable_buffer=variant in ("18", "half"))
    config = EdgeCompileConfig(_check_ir_validity=False, _skip_dim_order=True)
    return {"partitioner": [partitioner], "compile_config": config}


_OPTIONS = {"portable": lambda variant: {}} | {
    options.__name__[1:]: options for options in (_xnnpack, _mps, _cpu, _native, _vulkan, _coreml)
}


def static_quantizer(form, scheme):
    """For `prepare_pt2e`. The scheme is tensor, channel, dynamic, rows-int4 or rows-int8."""
    if form.startswith("coreml"):
        from coremltools.optimize.torch.quantization import LinearQuantizerConfig
        from executorch.backends.apple.coreml.quantizer import CoreMLQuantizer

        settings = {"quantization_scheme": "affine", "activation_dtype": torch.quint8, "weight_per_channel": True}
        return CoreMLQuantizer(LinearQuantizerConfig.from_dict({"global_config": settings}))
    if scheme.startswith("rows"):
        from executorch.backends.vulkan.quantizer import vulkan_quantizer as vulkan

        config = vulkan.get_symmetric_quantization_config(weight_bits=int(scheme[-1]))
        return vulkan.VulkanQuantizer().set_global(config)
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack

    config = xnnpack.get_symmetric_quantization_config(
        is_per_channel=scheme != "tensor", is_dynamic=scheme == "dynamic"
    )
    return xnnpack.XNNPACKQuantizer().set_global(config)
