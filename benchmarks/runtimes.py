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
    def __init__(self, threads):
        from pathlib import Path

        import torch
        from executorch.extension.pybindings import portable_lib

        torch.set_num_threads(threads)
        # XNNPACK takes the pool when the model loads, and the pool's own size is the host's core count.
        portable_lib._unsafe_reset_threadpool(threads)
        if portable_lib._threadpool_get_thread_count() != threads:
            raise RuntimeError(f"ExecuTorch's pool did not take {threads} threads")
        self._load, self._tensor = portable_lib._load_for_executorch, torch.from_numpy
        # The language models' operators. Importing their modules would add PyTorch's compiler to the memory measured.
        package = Path(portable_lib.__file__).parents[2]
        for pattern in ("kernels/quantized/*quantized_ops_aot_lib.*", "extension/llm/custom_ops/*custom_ops_aot_lib.*"):
            (library,) = package.glob(pattern)
            torch.ops.load_library(library)

    def load(self, path):
        self.model = self._load(str(path))

    def bind(self, inputs):
        return partial(self.model.forward, [self._tensor(array) for array in inputs])


class ExecuTorchWithoutTorch(Runtime):
    """As it starts soonest, from version 1.6. It then lacks the language models' operators."""

    def __init__(self, threads):
        os.environ["EXECUTORCH_PYBINDINGS_TENSOR_OUTPUT"] = "executorch"
        from executorch.extension.pybindings import portable_lib

        if "torch" in sys.modules:
            raise RuntimeError("this ExecuTorch has imported PyTorch")
        portable_lib._unsafe_reset_threadpool(threads)
        self._load = portable_lib._load_for_executorch

    def load(self, path):
        self.model = self._load(str(path))

    def bind(self, inputs):
        return partial(self.model.forward, list(inputs))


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
