"""The runtimes behind one interface: making one imports it, `load` takes a file, and `bind` gives a call.

The imports are inside the classes, so that a process holds one runtime and one thread pool.
"""

import os
import sys
from functools import partial

import numpy as np


class Runtime:
    def run(self, inputs):
        return [np.asarray(output) for output in self.bind(inputs)()]

    def unload(self):
        self.model = None


class Pte(Runtime):
    def __init__(self, threads):
        import pte

        self._load = partial(pte.load, threads=threads)

    def load(self, path):
        self.model = self._load(path)

    def bind(self, inputs):
        return partial(self.model, *inputs)


class PteCached(Pte):
    def load(self, path):
        self.model = self._load(path, cache=cache_beside(path))


def cache_beside(path):
    return os.path.join(os.path.dirname(path), "plans")


class PteLowMemory(Pte):
    def load(self, path):
        self.model = self._load(path, low_memory=True)


class PteWithoutEngine(Pte):
    def __init__(self, threads):
        # Importing it now fails, as where it was never built.
        sys.modules["pte.kernels.native._engine"] = None
        import pte

        if "native" in pte.available_backends():
            raise RuntimeError("the engine is still present")
        super().__init__(threads)


class ExecuTorch(Runtime):
    """Without PyTorch, as it starts soonest."""

    def __init__(self, threads, tensors="executorch"):
        os.environ["EXECUTORCH_PYBINDINGS_TENSOR_OUTPUT"] = tensors
        from executorch.extension.pybindings import portable_lib

        # XNNPACK takes the pool when the model loads, and the pool's own size is the host's core count.
        portable_lib._unsafe_reset_threadpool(threads)
        if portable_lib._threadpool_get_thread_count() != threads:
            raise RuntimeError(f"ExecuTorch's pool did not take {threads} threads")
        self._library = portable_lib

    def load(self, path):
        self.model = self._library._load_for_executorch(str(path))

    def bind(self, inputs):
        return partial(self.model.forward, list(inputs))


class ExecuTorchWithTorch(ExecuTorch):
    """The language models' operators need PyTorch."""

    def __init__(self, threads):
        from pathlib import Path

        import torch

        torch.set_num_threads(threads)
        super().__init__(threads, tensors="torch")
        self._tensor = torch.from_numpy
        # Importing their modules would add PyTorch's compiler to the memory measured.
        package = Path(self._library.__file__).parents[2]
        for pattern in ("kernels/quantized/*quantized_ops_aot_lib.*", "extension/llm/custom_ops/*custom_ops_aot_lib.*"):
            (library,) = package.glob(pattern)
            torch.ops.load_library(library)

    def bind(self, inputs):
        return super().bind(map(self._tensor, inputs))


class OnnxRuntime(Runtime):
    def __init__(self, threads):
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._load = partial(onnxruntime.InferenceSession, sess_options=options, providers=["CPUExecutionProvider"])

    def load(self, path):
        self.model = self._load(path)

    def bind(self, inputs):
        feed = {declared.name: array for declared, array in zip(self.model.get_inputs(), inputs, strict=True)}
        return partial(self.model.run, None, feed)


class OpenVino(Runtime):
    """It reads the ONNX file, and is held to float32: it would otherwise compute in bfloat16 where it can."""

    def __init__(self, threads):
        import openvino

        config = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY"}
        self._compile = partial(openvino.Core().compile_model, device_name="CPU", config=config)

    def load(self, path):
        self.model = self._compile(str(path)).create_infer_request()

    def bind(self, inputs):
        return lambda: self.model.infer(list(inputs), share_inputs=True).to_tuple()


class LlamaCpp(Runtime):
    """Through its C interface, with its defaults. It takes a language model's tokens and the first one's position."""

    def __init__(self, threads):
        import llama_cpp

        llama_cpp.llama_backend_init()
        llama_cpp._logger.set_verbose(False)
        self._library, self._threads, self.model = llama_cpp, threads, None

    def load(self, path):
        library = self._library
        options = library.llama_context_default_params()
        options.n_threads = options.n_threads_batch = self._threads
        self.model = library.llama_model_load_from_file(bytes(path), library.llama_model_default_params())
        self._context = library.llama_init_from_model(self.model, options)
        self._vocabulary_size = library.llama_vocab_n_tokens(library.llama_model_get_vocab(self.model))

    def unload(self):
        if self.model:
            self._library.llama_free(self._context)
            self._library.llama_model_free(self.model)
        super().unload()

    def run(self, inputs):
        library, tokens = self._library, inputs[0][0].astype(np.int32)
        library.llama_memory_seq_rm(library.llama_get_memory(self._context), 0, int(inputs[1][0]), -1)
        batch = library.llama_batch_get_one(np.ctypeslib.as_ctypes(tokens), len(tokens))
        if library.llama_decode(self._context, batch):
            raise RuntimeError("llama.cpp could not decode")
        return [np.ctypeslib.as_array(library.llama_get_logits(self._context), (1, self._vocabulary_size)).copy()]
