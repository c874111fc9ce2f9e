/* The kernels in plain C, four lanes wide, for any processor. Only this file has every step, so it describes them. */
#define ISA generic
#define ISA_GENERIC

#include "kernels.h"

#ifndef PTE_LIBRARY
#define CONTROL(name) [STEP_##name] = &(const pte_step)DESCRIPTION(name, NULL),
#define DESCRIBED(name) &name##_description,
/* clang-format off */
const pte_step *const pte_steps[] = {
    CONTROL(scalar) CONTROL(check) CONTROL(jump) CONTROL(host)
    STEPS(DESCRIBED, DESCRIBED, DESCRIBED)
    NULL,
};
/* clang-format on */

#define TEXT(name) name##_declaration,
const char *const pte_declarations[] = {DECLARATIONS(TEXT) NULL};
#endif
