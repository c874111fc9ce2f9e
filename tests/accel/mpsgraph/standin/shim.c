/* What GNU's Objective-C runtime lacks of Apple's, and Metal's two functions. The classes come from runtime.py.
 * FOLDER, given by the compiler, is where Python finds `tests`. */
#include <objc/message.h>
#include <objc/runtime.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

/* Of the interpreter that loads this library. */
int PyGILState_Ensure(void);
void PyGILState_Release(int);
int PyRun_SimpleStringFlags(const char *, void *);

struct {
    bool (*hides)(const char *);
    void (*unrecognized)(id, SEL);
    void *(*push)(void);
    void (*pop)(void *);
    id (*default_device)(void);
    bool (*supports)(id);
} standin_hooks;

static _Thread_local long float_count = -1;

static void register_classes(void) {
    int state = PyGILState_Ensure();
    const char *program = "exec(\"import sys; sys.path.append(r'" FOLDER "');"
                          "from tests.accel.mpsgraph.standin.build import start; start(r'" LIBRARY "')\", {})";
    if (PyRun_SimpleStringFlags(program, NULL)) abort();
    PyGILState_Release(state);
}

static void start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_classes);
}

/* The runtime itself calls this too, from the moment that it loads. */
Class objc_getClass(const char *name) {
    return standin_hooks.hides && standin_hooks.hides(name) ? Nil : objc_lookUpClass(name);
}

void *objc_autoreleasePoolPush(void) { return start(), standin_hooks.push(); }
void objc_autoreleasePoolPop(void *token) { standin_hooks.pop(token); }
id MTLCreateSystemDefaultDevice(void) { return start(), standin_hooks.default_device(); }
bool MPSSupportsMTLDevice(id device) { return standin_hooks.supports(device); }

/* How many floating-point arguments the caller's prototype has, or -1 where the processor does not say. */
long standin_float_count(void) { return float_count; }
Class standin_class_of(id object) { return object_getClass(object); }

/* Linux on x86-64 and on AArch64 gives integers and floats their own registers, and spills the first to the stack in
 * order. So passing on more of each than any method has leaves every argument where the caller put it. */
#define WORDS(T) T a, T b, T c, T d, T e, T f, T g, T h, T i, T j
#define FLOATS(T) T p, T q, T r, T s
typedef long Method_(id, SEL, WORDS(long), FLOATS(double));

__attribute__((used)) static long forward(id self, SEL selector, WORDS(long), FLOATS(double), double extra) {
#ifdef __x86_64__
    __builtin_memcpy(&float_count, &extra, sizeof float_count);
#endif
    (void)extra;
    if (!self) return 0;
    if (!class_respondsToSelector(object_getClass(self), selector)) return standin_hooks.unrecognized(self, selector), 0;
    return ((Method_ *)(void (*)(void))objc_msg_lookup(self, selector))(self, selector, WORDS(), FLOATS());
}

__asm__(".text\n.globl objc_msgSend\n.type objc_msgSend, %function\nobjc_msgSend:\n"
#ifdef __x86_64__
        /* libffi leaves the number of vector registers that it filled in al. */
        "movzbl %al, %eax\nmovq %rax, %xmm4\njmp forward\n"
#else
        "b forward\n"
#endif
);
