/* The addresses of Arm's MPS2 boards, with only as much memory as the link defines: FLASH_BYTES, RAM_BYTES and
 * STACK_BYTES. A program that needs more does not link. The stack comes first, where startup.c guards it. */
MEMORY {
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = FLASH_BYTES
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = RAM_BYTES
}
ENTRY(reset)

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text .text.* .rodata .rodata.*) } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH
    .stack (NOLOAD) : { __stack_bottom = .; . += STACK_BYTES; __stack_top = .; } > RAM
    .data : ALIGN(8) { __data_start = .; *(.data .data.*) __data_end = .; } > RAM AT > FLASH
    .bss (NOLOAD) : ALIGN(8) { __bss_start__ = .; *(.bss .bss.* COMMON) __bss_end__ = .; } > RAM
    __data_load = LOADADDR(.data);
    __heap_start = ALIGN(__bss_end__, 8);
    end = __heap_start;
    __ram_end = ORIGIN(RAM) + LENGTH(RAM);
}
