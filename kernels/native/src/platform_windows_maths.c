/* Sends the engine's elementary functions to the C library of Windows.
 *
 * MinGW-w64 10 links its own x87 routines in their place, which are slower, and whose sine of a large angle is wrong.
 * They are looked up by name, since an import could clash with these definitions under another version of MinGW-w64. */
#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

static HMODULE c_library(void) { return GetModuleHandleW(L"ucrtbase.dll"); }

#define FROM_SYSTEM(type, name, parameters, arguments)                                                                 \
    static type(*system_##name) parameters;                                                                            \
    __attribute__((constructor)) static void find_##name(void) {                                                       \
        system_##name = (type(*) parameters)(void (*)(void))GetProcAddress(c_library(), #name);                        \
    }                                                                                                                  \
    type name parameters { return system_##name arguments; }
#define UNARY(name) FROM_SYSTEM(double, name, (double x), (x)) FROM_SYSTEM(float, name##f, (float x), (x))
#define BINARY(name)                                                                                                   \
    FROM_SYSTEM(double, name, (double x, double y), (x, y)) FROM_SYSTEM(float, name##f, (float x, float y), (x, y))

UNARY(sin)
UNARY(cos)
UNARY(exp)
UNARY(log)
BINARY(pow)
BINARY(atan2)
BINARY(fmod)

/* Clang joins a sine and a cosine into this, which Windows lacks. */
void sincos(double x, double *sine, double *cosine) { *sine = system_sin(x), *cosine = system_cos(x); }
#endif
