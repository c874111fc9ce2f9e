/* What comes first when the engine is one model's library. All of it is then one file, whose names are its own. */
#pragma once

#define PTE_LIBRARY

/* For M_PI and the threads, which a strict -std=c11 would hide. */
#ifndef _DEFAULT_SOURCE
#define _DEFAULT_SOURCE
#endif

/* The headers have much that a model does not use, and the compiler drops it. */
#pragma GCC diagnostic ignored "-Wunused-function"
#pragma GCC diagnostic ignored "-Wunused-const-variable"
/* The engine is written for GCC and Clang, with their vectors and their empty structs. */
#pragma GCC diagnostic ignored "-Wpedantic"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the plan and the weights are little-endian"
#endif
#ifdef __FAST_MATH__
#error "the kernels round by adding, and rely on NaN and infinity, so build them without -ffast-math"
#endif

#ifndef __clang__
/* GCC would turn some loops into calls of memmove. */
#pragma GCC optimize("no-tree-loop-distribute-patterns")
#endif

/* Its options for the compiler must hold for all that follows. */
#include "../common.h"
