/* A stand-in with the signatures that Zephyr documents, over an MPS2 board's UART. */
#pragma once
#include <zephyr/device.h>

#include "board.h"

static inline int uart_poll_in(const struct device *dev, unsigned char *p_char)
{
    int byte = board_read();

    (void)dev;
#ifdef CONFIG_UART_INTERRUPT_DRIVEN
    byte = -1; /* On this board, other threads are so busy that a polled byte is always overrun. */
#endif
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

#ifdef CONFIG_UART_INTERRUPT_DRIVEN
typedef void (*uart_irq_callback_user_data_t)(const struct device *dev, void *user_data);
static uart_irq_callback_user_data_t uart_callback;

static inline int uart_irq_callback_user_data_set(const struct device *dev, uart_irq_callback_user_data_t cb,
                                                  void *user_data)
{
    uart_callback = cb;
    return device_is_ready(dev) && !user_data ? 0 : -1;
}

static void uart_handler(void)
{
    uart_callback(&chosen_zephyr_console, 0);
}

/* The board's vector table has no room for the UART's interrupt, so this puts another in its place. */
static inline void uart_irq_rx_enable(const struct device *dev)
{
    static void (*volatile vectors[17])(void) __attribute__((aligned(256)));

    (void)dev;
    vectors[16] = uart_handler;
    *(volatile uint32_t *)0xE000ED08u = (uint32_t)vectors;
    *(volatile uint32_t *)0xE000E100u = 1;
}

/* Acknowledges the interrupt. Newer releases return nothing. */
static inline void uart_irq_update(const struct device *dev)
{
    (void)dev;
    *(volatile uint32_t *)0x4000400Cu = 2;
}

static inline int uart_irq_rx_ready(const struct device *dev)
{
    (void)dev;
    return (*(volatile uint32_t *)0x40004004u & 2) != 0;
}

static inline int uart_fifo_read(const struct device *dev, uint8_t *rx_data, const int size)
{
    int byte = size > 0 && device_is_ready(dev) ? board_read() : -1;

    *rx_data = (uint8_t)byte;
    return byte >= 0;
}
#endif
