/* The memory of Arm's MPS2 boards. */
MEMORY {
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 4M
    /* The stack has the last 256K of the 4M. */
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 4M - 256K
}

ENTRY(board_reset)
stack_top = ORIGIN(RAM) + 4M;

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH
    /* C++'s constructors and C's `constructor` functions, in the order in which they must run. */
    .init_array : ALIGN(4) {
        constructors_start = .;
        KEEP(*(.preinit_array)) KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*))) KEEP(*(.init_array))
        constructors_end = .;
    } > FLASH
    .data : ALIGN(8) { data_start = .; *(.data*) . = ALIGN(4); data_end = .; } > RAM AT > FLASH
    .bss (NOLOAD) : ALIGN(8) { bss_start = .; *(.bss*) *(COMMON) . = ALIGN(4); bss_end = .; } > RAM
    data_image = LOADADDR(.data);
    /* The heap has the rest of the RAM. newlib looks for its start under this name. */
    PROVIDE(end = ALIGN(bss_end, 8));
    heap_limit = ORIGIN(RAM) + LENGTH(RAM);
    board_stack_start = heap_limit;
    board_stack_end = stack_top;
}
