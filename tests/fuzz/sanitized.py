"""Under .ci/sanitize, importing this selects the sanitized engine, and gives each buffer a heap block of its own.

The sanitizer guards only the ends of heap blocks, and the runtime lays many tensors side by side in one mapping.
"""

import copy
import importlib.util
import os
import sys
from functools import cache

import numpy as np

from pte.accel.cpu.assembler import Assembler
from pte.core.record import replace
from pte.memory.buffers import address_of
from pte.runtime.placement import Placement

ENGINE = os.environ.get("PTE_TEST_ENGINE")
_resolver, _emit, _bind = Placement.resolver, Assembler.emit, Assembler.bind


def _resolver_on_heap(placement, memory):
    planned = _resolver(placement, memory)

    @cache
    def bytes_of(buffer):
        original = planned(buffer)
        # As misaligned as the original.
        start = address_of(original) % 8 if buffer.size else 0
        block = np.empty(start + buffer.size, np.uint8)[start:]
        block[:] = np.frombuffer(original, np.uint8)
        return block.data.toreadonly() if original.readonly else block.data

    return bytes_of


def _emit_and_note_scratch(assembler, name, fields, scratch=0, failure=None):
    _emit(assembler, name, fields, scratch, failure)
    vars(assembler).setdefault("scratch_of", {})[len(assembler) - 1] = scratch


def _bind_with_exact_scratch(assembler, frame):
    """A region's steps share the largest scratch, so the region is cut after each step that uses any."""
    needs = {index + 1: size for index, size in vars(assembler).get("scratch_of", {}).items() if size}
    runs, start = [], 0
    for stop in sorted({*needs, len(assembler)}):
        part, size = copy.copy(assembler), needs.get(stop, 0)
        part._steps, part._scratch_per_thread = assembler._steps[start:stop], size + -size % 64
        scratch = np.empty(part.scratch_bytes - part._scratch_per_thread + size, np.uint8).data
        runs.append(_bind(part, replace(frame, scratch=scratch)))
        start = stop

    def run():
        for part in runs:
            part()

    return run


if ENGINE:
    _spec = importlib.util.spec_from_file_location("pte.kernels.native._engine", ENGINE)
    sys.modules[_spec.name] = importlib.util.module_from_spec(_spec)
    _spec.loader.exec_module(sys.modules[_spec.name])
    Placement.resolver = _resolver_on_heap
    Assembler.emit, Assembler.bind = _emit_and_note_scratch, _bind_with_exact_scratch
