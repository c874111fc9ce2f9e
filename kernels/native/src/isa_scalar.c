/* The kernels for a processor with no vector unit and little memory. The compiler splits each vector into scalars. */
#define ISA scalar
#define ISA_SCALAR

#include "kernels.h"

#ifndef PTE_LIBRARY
/* Its scratch is not laid out as that of the others is, so it measures its own steps. */
#define SHARED(name) NULL,
#define OWN(name) &name##_description,
const pte_step *const pte_scalar_steps[] = {[STEP_host] = NULL, STEPS(SHARED, OWN, OWN)};
#endif
