/* What main.c needs of a board. For another board, replace board.c and board.ld. */
#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

extern const uint32_t board_core_hz;
/* The ends of the stack, from the linker script. */
extern char board_stack_start[], board_stack_end[];

/* The next byte from the UART, or -1. */
int board_read(void);
void board_write(uint8_t byte);
/* May sleep, but not past the arrival of a byte. */
void board_idle(void);

#ifdef __cplusplus
}
#endif

#endif
