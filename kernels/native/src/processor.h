/* Which instructions this processor has, and its operating system allows. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum { HAS_AVX2, HAS_AVX512, HAS_VNNI, HAS_NEON, HAS_DOT_PRODUCT, HAS_I8MM } processor_feature;

#if defined(__x86_64__)
#include <cpuid.h>

static inline bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

/* Each level counts with the others that its kernels use: FMA and F16C, and then BW, DQ and VL. */
static inline bool processor_has(processor_feature feature) {
    enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xe6 };
    unsigned a, b, c, d, saved;
    __cpuid(1, a, b, c, d);
    if (!has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C) || !__get_cpuid_count(7, 0, &a, &b, &c, &d))
        return false;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (!has_all(saved, SAVES_YMM) || !(b & bit_AVX2)) return false;
    const bool has_avx512 =
        has_all(saved, SAVES_ZMM) && has_all(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);
    return feature == HAS_AVX2 || (has_avx512 && (feature == HAS_AVX512 || c & bit_AVX512VNNI));
}

#elif defined(PTE_LIBRARY)
/* Only an operating system can say, and a library may have none. */
static inline bool processor_has(processor_feature feature) { return (void)feature, true; }

#elif defined(__linux__) && (defined(__arm__) || defined(__aarch64__))
#include <sys/auxv.h>

/* The names of these bits differ from one C library to the next, and older ones lack some. */
static inline bool processor_has(processor_feature feature) {
    if (feature == HAS_NEON) return getauxval(AT_HWCAP) & 1 << 12;
    return getauxval(AT_HWCAP) & 1 << 20 && (feature == HAS_DOT_PRODUCT || getauxval(AT_HWCAP2) & 1 << 13);
}

#elif defined(__APPLE__)
#include <sys/sysctl.h>

static inline bool processor_has(processor_feature feature) {
    int has = 0;
    size_t size = sizeof has;
    const char *name = feature == HAS_I8MM ? "hw.optional.arm.FEAT_I8MM" : "hw.optional.arm.FEAT_DotProd";
    return sysctlbyname(name, &has, &size, NULL, 0) == 0 && has;
}

#else
static inline bool processor_has(processor_feature feature) { return (void)feature, false; }
#endif
