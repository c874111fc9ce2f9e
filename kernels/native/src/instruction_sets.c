/* The instruction sets of this build. */
#include "engine.h"

extern const pte_isa pte_isa_scalar, pte_isa_generic, pte_isa_avx2, pte_isa_avx512, pte_isa_avx512vnni;
extern const pte_isa pte_isa_armv7, pte_isa_neon, pte_isa_neondot, pte_isa_neoni8mm;
extern const pte_step *const pte_scalar_steps[];

const pte_isa *const pte_isas[] = {
    &pte_isa_scalar,
    &pte_isa_generic,
#if defined(__x86_64__)
    &pte_isa_avx2,
    &pte_isa_avx512,
    &pte_isa_avx512vnni,
#elif defined(__aarch64__)
    &pte_isa_neon,
    &pte_isa_neondot,
    &pte_isa_neoni8mm,
#elif defined(PTE_ARMV7)
    &pte_isa_armv7,
#endif
    NULL,
};

void pte_measure(int opcode, const void *step, pte_scratch *scratch) {
    const pte_step *own = scratch->tiles.rows == pte_isa_scalar.tiles.rows ? pte_scalar_steps[opcode] : NULL;
    (own ? own : pte_steps[opcode])->measure(step, scratch);
}
