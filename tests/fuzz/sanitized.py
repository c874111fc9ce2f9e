"""Under .ci/sanitize, importing this selects the sanitized engine, and has it guard each buffer of each step.

The sanitizer guards only the ends of heap blocks, and a plan lays many tensors side by side in a few mappings. So each
mapping becomes a heap block, and the plan's own code is run a step at a time, with every byte poisoned but those of
the step's buffers and its scratch. Two buffers of one step may still touch, so every other plan has gaps between them.
"""

import ctypes
import importlib.util
import itertools
import os
import sys
from functools import partialmethod

import numpy as np

from pte import compiler
from pte.compiler import linking, placement
from pte.memory.buffers import address_of
from pte.memory.planner import Lifetime
from pte.plan.code import HEADER_WORDS, JUMP
from pte.plan.entry import MappedWeights
from pte.runtime import allocation
from pte.runtime.instance import Instance
from pte.runtime.weights import StoredWeights

ENGINE = os.environ.get("PTE_TEST_ENGINE")
_GAP = 64
_step_loop, _place = Instance._step_loop, compiler.place
_plans_placed = itertools.count()
# Where each step ends, its scratch and its buffers: by the plan's code, which a cache keeps, and the step's first word.
steps_of = {}


def _on_heap(size, misalignment=0):
    return np.zeros(misalignment + size, np.uint8)[misalignment:].data


def _weights_on_heap(weights, place):
    copies = []
    for original in place(weights):
        copy = _on_heap(len(original), address_of(original) % 8 if len(original) else 0)
        copy[:] = original
        copies.append(copy.toreadonly())
    return copies


def _place_with_gaps(schedule, method):
    gap = _GAP * (next(_plans_placed) % 2)
    placement.Lifetime = lambda size, *rest: Lifetime(size and size + gap, *rest)
    return _place(schedule, method)


def _link_and_note_steps(method, schedule, places):
    linker = linking.Linker(method, schedule, places)
    compiled = linker.compiled()
    steps_of[compiled.plan.code] = {
        linker.position(step): (
            linker.end(step),
            step.scratch,
            [(*linker.location(buffer), buffer.size) for _, buffer in step.addresses],
        )
        for step in schedule.steps
        if step.opcode is not None
    }
    return compiled


def _guarded_step_loop(instance, backends):
    plan, registers, bases, temp = instance.plan, instance.registers, instance.bases, instance.memory.temp
    run, steps, words = _step_loop(instance, backends), steps_of[plan.code], memoryview(plan.code).cast("q")
    addresses, limits = list(registers[plan.registers :]), instance.limits
    everything = [*zip(addresses, map(len, bases)), (address_of(temp), len(temp))]

    def next_after(position):
        """The engine runs on until it comes to the word that it is given."""
        if words[position] != JUMP:
            return steps[position][0]
        additions, unless, target, _, register = [*words[position + HEADER_WORDS - 1 :][:5], 0, 0][:5]
        return steps[position][0] if unless + (registers[register] if additions else 0) else target

    def run_guarded(position, end):
        _mark(_poison, everything)
        try:
            while position != end:
                _, scratch, buffers = steps[position]
                own = [(addresses[base] + offset, size) for base, offset, size in buffers if base is not None]
                own += [(everything[-1][0] + n * plan.scratch_per_thread, scratch) for n in range(backends.threads)]
                _mark(_unpoison, own)
                if stop := run(position, position := next_after(position)):
                    return stop
                _mark(_poison, own)
                limits.check()
            return None
        finally:
            _mark(_unpoison, everything)

    return run_guarded if backends.isa else run


def _mark(function, regions):
    for address, size in regions:
        function(ctypes.c_void_p(address), ctypes.c_size_t(size))


if ENGINE:
    _spec = importlib.util.spec_from_file_location("pte.kernels.native._engine", ENGINE)
    sys.modules[_spec.name] = importlib.util.module_from_spec(_spec)
    _spec.loader.exec_module(sys.modules[_spec.name])
    _poison, _unpoison = (getattr(ctypes.CDLL(None), f"__asan_{name}_memory_region") for name in ("poison", "unpoison"))
    allocation.anonymous = _on_heap
    for _kind in (StoredWeights, MappedWeights):
        _kind.place = partialmethod(_weights_on_heap, _kind.place)
    compiler.place, compiler.link = _place_with_gaps, _link_and_note_steps
    Instance._step_loop = _guarded_step_loop
