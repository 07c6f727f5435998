/* A stand-in with the signatures that Zephyr documents, over an MPS2 board's UART. */
#pragma once
#include <zephyr/device.h>

#include "board.h"

static inline int uart_poll_in(const struct device *dev, unsigned char *p_char)
{
    int byte = board_read();

    (void)dev;
    if (byte < 0) {
        return -1;
    }
    *p_char = (unsigned char)byte;
    return 0;
}

static inline void uart_poll_out(const struct device *dev, unsigned char out_char)
{
    (void)dev;
    board_write(out_char);
}
