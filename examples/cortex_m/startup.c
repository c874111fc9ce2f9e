/* Starts main on a bare Cortex-M. The debugger or the emulator supplies its arguments, its files and its console. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* From board.ld. */
extern char __data_load[], __data_start[], __data_end[], __bss_start__[], __bss_end__[], __heap_start[], __ram_end[];
extern uint32_t __stack_bottom[], __stack_top[];

int main(int argc, char **argv);
void initialise_monitor_handles(void);
void reset(void);

enum { UNTOUCHED = 0x5a5a5a5a, MAX_ARGUMENTS = 8, GET_COMMAND_LINE = 0x15, FAULT_STATUS = 99 };

/* Only the C library's streams use a heap. */
static char *heap_end = __heap_start;

void *_sbrk(ptrdiff_t bytes) {
    if (bytes > __ram_end - heap_end) return (void *)-1;
    heap_end += bytes;
    return heap_end - bytes;
}

static int read_arguments(char **argv) {
    static char line[256];
    struct {
        char *text;
        int size;
    } request = {line, sizeof line};
    register int operation __asm__("r0") = GET_COMMAND_LINE;
    register void *block __asm__("r1") = &request;
    __asm__ volatile("bkpt 0xab" : "+r"(operation) : "r"(block) : "memory");
    int count = 0;
    for (char *word = strtok(line, " "); word && count < MAX_ARGUMENTS; word = strtok(NULL, " ")) argv[count++] = word;
    return count;
}

static __attribute__((noinline)) int run(void) {
    char *argv[MAX_ARGUMENTS + 1] = {NULL};
    initialise_monitor_handles();
    const int status = main(read_arguments(argv), argv);
    const uint32_t *deepest = __stack_bottom;
    while (*deepest == UNTOUCHED) deepest++;
    printf("RAM used: %d bytes of data, %d of stack and %d of heap\n", __bss_end__ - __data_start,
           (char *)__stack_top - (const char *)deepest, heap_end - __heap_start);
    return status;
}

#define REGISTER(address) (*(volatile uint32_t *)(address))

/* The protection unit forbids the 64 KiB below the stack, so that an overflow is a fault and not a wrong answer. */
static void guard_stack(void) {
    enum {
        CONTROL = 0x94,
        BASE = 0x9c,
        SIZE = 0xa0,
        LOG2_BYTES = 16,
        FIRST_REGION = 1 << 4,
        WITH_DEFAULT_MAP = 1 << 2
    };
    REGISTER(0xe000ed00 + BASE) = ((uintptr_t)__stack_bottom - (1 << LOG2_BYTES)) | FIRST_REGION;
    REGISTER(0xe000ed00 + SIZE) = (LOG2_BYTES - 1) << 1 | 1;
    REGISTER(0xe000ed00 + CONTROL) = WITH_DEFAULT_MAP | 1;
}

void reset(void) {
    /* The floating-point unit is off until this. */
    REGISTER(0xe000ed88) |= 0xf << 20;
    guard_stack();
    __asm__ volatile("dsb\n isb");
    memcpy(__data_start, __data_load, (size_t)(__data_end - __data_start));
    memset(__bss_start__, 0, (size_t)(__bss_end__ - __bss_start__));
    /* The deepest word that has changed shows later how much stack was used. The top few are in use now. */
    for (volatile uint32_t *word = __stack_bottom; (uintptr_t)word + 128 < (uintptr_t)__stack_top; word++)
        *word = UNTOUCHED;
    exit(run());
}

static __attribute__((used)) void report_fault(void) {
    fputs("The processor has faulted. If the stack has overflowed, try a larger STACK.\n", stderr);
    _Exit(FAULT_STATUS);
}

static __attribute__((naked)) void fault(void) { __asm__("ldr r0, =__stack_top\n mov sp, r0\n b report_fault"); }

/* The stack, and the handlers of a reset, a non-maskable interrupt and a hard fault. */
__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[3])(void);
} vectors = {__stack_top, {reset, fault, fault}};
