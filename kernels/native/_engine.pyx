# cython: language_level=3, boundscheck=False, wraparound=False, binding=False
"""The binding to the C engine. It checks nothing, since a plan's steps are trusted.

It takes addresses, since Python 3.10's stable ABI has no buffer protocol.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uintptr_t


cdef extern from "src/engine.h":
    ctypedef struct pte_tiles:
        int lanes, panel, dot_depth, operand_offset, rows

    ctypedef struct pte_isa:
        const char *name
        int (*is_supported)()
        pte_tiles tiles

    ctypedef struct pte_run:
        const pte_isa *isa
        int64_t *registers
        char *scratch
        int64_t scratch_stride
        int threads
        int64_t position, host_call, bad_index, index_limit
        int (*should_stop)(void *context) noexcept nogil
        void *context
        const int64_t *poll_interval

    ctypedef struct pte_region:
        uintptr_t base
        int64_t size

    ctypedef struct pte_scratch:
        pte_tiles tiles
        pte_region own, shared

    ctypedef struct pte_step:
        const char *declaration
        int words
        void (*measure)(const void *step, pte_scratch *scratch)

    enum: PTE_MAX_THREADS, PTE_MAX_FIELD_WORDS
    const int64_t PTE_HUGE
    const pte_isa *pte_isas[]
    const pte_step *pte_steps[]
    const char *pte_declarations[]
    int pte_run_steps(const int64_t *code, int64_t start, int64_t end, pte_run *run) nogil
    void pte_measure(int opcode, const void *step, pte_scratch *scratch)
    void pte_hold_pool()
    void pte_release_pool()


THREAD_LIMIT = PTE_MAX_THREADS


def instruction_sets():
    """The names that this processor runs, best last, each with the fields of its `Tiles`."""
    found = {}
    cdef pte_tiles tiles
    cdef const pte_isa *const *isa = pte_isas
    while isa[0]:
        if isa[0].is_supported():
            tiles = isa[0].tiles
            found[isa[0].name.decode()] = (tiles.lanes, tiles.panel, tiles.dot_depth, tiles.operand_offset, tiles.rows)
        isa += 1
    return found


def declarations():
    """A line for each step, in the order of their opcodes, and then for each limit and type. See step.h."""
    lines = []
    cdef const pte_step *const *step = pte_steps
    cdef const char *const *other = pte_declarations
    while step[0]:
        lines.append(step[0].declaration.decode())
        step += 1
    while other[0]:
        lines.append(other[0].decode())
        other += 1
    return lines


def step_needs(int opcode):
    """Its number of words, and whether it takes any scratch."""
    return pte_steps[opcode].words, pte_steps[opcode].measure != NULL


def scratch_sizes(int opcode, words, bounds, int lanes, int panel, int dot_depth, int operand_offset, int rows):
    """The bytes for each thread, and those of the workspace. `bounds` has (field, bound) for the `words` that vary."""
    cdef int64_t fields[PTE_MAX_FIELD_WORDS]
    cdef pte_scratch scratch
    cdef int field
    for field, word in enumerate(words):
        fields[field] = word
    for field, bound in bounds:
        fields[field] = max(-PTE_HUGE, min(bound, PTE_HUGE))
    scratch.tiles = pte_tiles(lanes, panel, dot_depth, operand_offset, rows)
    scratch.own = scratch.shared = pte_region(0, 0)
    pte_measure(opcode, fields, &scratch)
    return scratch.own.size, scratch.shared.size


cdef class StepLoop:
    """Runs a plan's code without the GIL. `owners` keeps alive the memory that the addresses point to.

    Signal handlers and `limits` may stop a run by raising.
    """

    cdef const int64_t *code
    cdef int64_t *registers
    cdef pte_run state
    cdef object owners, limits, interruption

    def __init__(
        self,
        str isa,
        uintptr_t code,
        uintptr_t registers,
        uintptr_t scratch,
        int64_t scratch_stride,
        int threads,
        limits,
        owners,
    ):
        cdef int i = 0
        while pte_isas[i] and not (pte_isas[i].name.decode() == isa and pte_isas[i].is_supported()):
            i += 1
        if not pte_isas[i]:
            raise ValueError(f"this processor does not run {isa}")
        self.state.isa, self.code = pte_isas[i], <const int64_t *>code
        self.owners, self.limits = owners, limits
        self.registers = <int64_t *>registers
        self.state.scratch, self.state.scratch_stride = <char *>scratch, scratch_stride
        self.state.poll_interval = <const int64_t *><uintptr_t>limits.poll_interval.buffer_info()[0]
        self.state.should_stop, self.state.context = should_stop, <void *>self
        self.state.threads = threads
        if threads > 1:
            pte_hold_pool()

    def __dealloc__(self):
        if self.state.threads > 1:
            pte_release_pool()

    def run(self, int64_t start, int64_t end, uintptr_t registers=0, /):
        """None if it came to `end`. Else why it did not: (status, position, host call, bad index, index limit).

        Other `registers` than the loop's own serve this run alone.
        """
        cdef int status
        self.state.registers = <int64_t *>registers if registers else self.registers
        # A fork may have come between a poll and the end of its run.
        self.interruption = None
        with nogil:
            status = pte_run_steps(self.code, start, end, &self.state)
        if self.interruption is not None:
            try:
                raise self.interruption
            finally:
                self.interruption = None
        if status:
            return status, self.state.position, self.state.host_call, self.state.bad_index, self.state.index_limit


cdef int should_stop(void *context) noexcept with gil:
    cdef StepLoop loop = <StepLoop>context
    loop.limits.is_inside_step = loop.limits.needs_start = True
    try:
        PyErr_CheckSignals()
        loop.limits.check()
    except BaseException as interruption:
        loop.interruption = interruption
    loop.limits.is_inside_step = False
    return loop.interruption is not None
