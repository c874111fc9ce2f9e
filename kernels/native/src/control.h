/* The steps that the step loop runs itself. Python encodes them with no engine too, so their opcodes are fixed. */
#pragma once

#include "step.h"

enum { STEP_scalar, STEP_check, STEP_jump, STEP_host };

/* A register holds a float as the bits of a double. */
ENUM(scalar_function, SCALAR_add, SCALAR_multiply, SCALAR_floor_divide, SCALAR_minimum, SCALAR_maximum, SCALAR_equal,
     SCALAR_less, SCALAR_compatible, SCALAR_broadcast, SCALAR_to_float, SCALAR_float_add, SCALAR_float_subtract,
     SCALAR_float_multiply, SCALAR_float_divide, SCALAR_truncate, SCALAR_ceil, SCALAR_round);

/* `target` is a register's number. */
STEP(scalar, scalar_function function, int64_t target, int64_t a, int64_t b);
STEP(check, int64_t condition);
/* `target` is a word of the code. */
STEP(jump, int64_t unless, int64_t target);
STEP(host, int64_t number);
