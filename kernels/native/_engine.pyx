# cython: language_level=3, boundscheck=False, wraparound=False
"""The binding to the C engine. It checks nothing: `pte.accel.cpu` is its only caller.

It takes addresses, since Python 3.10's stable ABI has no buffer protocol.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uintptr_t


cdef extern from "src/engine.h":
    ctypedef struct pte_run:
        int64_t *registers
        char *scratch
        int64_t scratch_stride
        int threads
        int64_t failed_step, bad_index, index_limit
        int (*should_stop)(void *context) noexcept nogil
        void *context
        const int64_t *patience

    ctypedef struct pte_isa:
        const char *name
        int (*is_supported)()
        int lanes, panel_width, dot_depth, operand_offset

    const pte_isa *pte_isas[]
    const char *pte_declarations[]
    int pte_run_steps(const pte_isa *isa, const int64_t *code, int64_t length, pte_run *run) nogil
    void pte_hold_pool()
    void pte_release_pool()


def instruction_sets():
    """The names that this processor runs, best last, each with its (lanes, panel width, dot depth, operand offset)."""
    found = {}
    cdef const pte_isa *const *isa = pte_isas
    while isa[0]:
        if isa[0].is_supported():
            found[isa[0].name.decode()] = (isa[0].lanes, isa[0].panel_width, isa[0].dot_depth, isa[0].operand_offset)
        isa += 1
    return found


def declarations():
    """The lines that describe the steps and enumerations of steps.h."""
    lines = []
    while pte_declarations[<int>len(lines)]:
        lines.append(pte_declarations[<int>len(lines)].decode())
    return lines


cdef class Steps:
    """Encoded steps, which a call runs without the GIL.

    `code` and `registers` are dense int64 arrays. `owners` keeps alive the memory that they point to. If a step
    fails, the call raises what `on_failure(status, step, bad_index, index_limit)` returns.
    Signal handlers and `watch` may stop a call by raising.
    """

    cdef const pte_isa *isa
    cdef const int64_t *code
    cdef int64_t length
    cdef pte_run run
    cdef object owners, on_failure, watch, interruption

    def __init__(
        self, str isa, code, registers, uintptr_t scratch, int64_t scratch_stride, int threads, owners, on_failure, watch
    ):
        cdef int i = 0
        while pte_isas[i] and not (pte_isas[i].name.decode() == isa and pte_isas[i].is_supported()):
            i += 1
        if not pte_isas[i]:
            raise ValueError(f"this processor does not run {isa}")
        self.isa = pte_isas[i]
        self.owners, self.on_failure, self.watch = (code, registers, owners), on_failure, watch
        self.code, self.length = <const int64_t *><uintptr_t>code.ctypes.data, len(code)
        self.run.registers = <int64_t *><uintptr_t>registers.ctypes.data
        self.run.scratch, self.run.scratch_stride = <char *>scratch, scratch_stride
        self.run.patience = <const int64_t *><uintptr_t>watch.patience.buffer_info()[0]
        self.run.should_stop, self.run.context = should_stop, <void *>self
        self.run.threads = threads
        if threads > 1:
            pte_hold_pool()

    def __dealloc__(self):
        if self.run.threads > 1:
            pte_release_pool()

    def __call__(self):
        cdef int status
        with nogil:
            status = pte_run_steps(self.isa, self.code, self.length, &self.run)
        if self.interruption is not None:
            try:
                raise self.interruption
            finally:
                self.interruption = None
        if status:
            raise self.on_failure(status, self.run.failed_step, self.run.bad_index, self.run.index_limit)


cdef int should_stop(void *context) noexcept with gil:
    cdef Steps steps = <Steps>context
    steps.watch.is_inside_step = steps.watch.needs_start = True
    try:
        PyErr_CheckSignals()
        steps.watch.check()
    except BaseException as interruption:
        steps.interruption = interruption
    steps.watch.is_inside_step = False
    return steps.interruption is not None
