#include "truetick_zephyr.h"

#include <errno.h>
#include <zephyr/device.h>
#include <zephyr/drivers/uart.h>
#include <zephyr/kernel.h>
#ifdef CONFIG_TIMING_FUNCTIONS
#include <zephyr/timing/timing.h>
#endif

static const struct device *const uart = DEVICE_DT_GET(DT_CHOSEN(zephyr_console));

static int poll_byte(void)
{
    unsigned char byte;

    return uart_poll_in(uart, &byte) == 0 ? byte : -1;
}

static void write_byte(uint8_t byte)
{
    uart_poll_out(uart, byte);
}

#ifdef CONFIG_UART_INTERRUPT_DRIVEN
/* Polling loses bytes whenever another thread or an interrupt runs for longer than the UART's FIFO lasts.
 * The queue holds more than the largest request. */
K_MSGQ_DEFINE(truetick_received, 1, 256, 1);

static void on_uart_interrupt(const struct device *device, void *unused)
{
    uint8_t byte;

    (void)unused;
    uart_irq_update(device);
    while (uart_irq_rx_ready(device) > 0 && uart_fifo_read(device, &byte, 1) == 1) {
        (void)k_msgq_put(&truetick_received, &byte, K_NO_WAIT);
    }
}

static int take_byte(void)
{
    uint8_t byte;

    return k_msgq_get(&truetick_received, &byte, K_NO_WAIT) == 0 ? byte : -1;
}
#endif

#ifdef CONFIG_TIMING_FUNCTIONS
static uint32_t read_timing(void)
{
    return (uint32_t)timing_counter_get();
}

/* A debugger may stop a Cortex-M's counter as it leaves, and a second timing_start alone does nothing. */
static void restart_timing(void)
{
    timing_stop();
    timing_start();
}
#endif

#ifdef CONFIG_TIMER_HAS_64BIT_CYCLE_COUNTER
static uint32_t read_cycles(void)
{
    return (uint32_t)k_cycle_get_64();
}

static uint32_t read_overflows(void)
{
    return (uint32_t)(k_cycle_get_64() >> 32);
}
#else
static uint32_t read_cycles(void)
{
    return k_cycle_get_32();
}
#endif

static struct truetick_counter start_counter(void)
{
    struct truetick_counter counter = {
        .name = "k_cycle_get",
        .read = read_cycles,
#ifdef CONFIG_TIMER_HAS_64BIT_CYCLE_COUNTER
        .overflows = read_overflows,
#endif
        .hz = (uint32_t)sys_clock_hw_cycles_per_sec(),
        .top = 0xFFFFFFFFu,
    };

#ifdef CONFIG_TIMING_FUNCTIONS
    /* These have the chip's finest counter. The kernel's may tick at 32,768 Hz, as on Nordic's nRF52. */
    timing_t one = 1, zero = 0;

    timing_init();
    timing_start();
    if (timing_freq_get() <= UINT32_MAX) {
        counter = (struct truetick_counter){
            .name = "timing_counter_get",
            .read = read_timing,
            .hz = (uint32_t)timing_freq_get(),
            /* From 1 round to 0 is one tick short of a period. An nRF51's counter has only 16 bits. */
            .top = (uint32_t)timing_cycles_get(&one, &zero),
            .start = restart_timing,
        };
    }
#endif
    return counter;
}

int truetick_zephyr_serve(struct truetick_config *config)
{
    if (!device_is_ready(uart)) {
        return -ENODEV;
    }
    config->read = poll_byte;
    config->write = write_byte;
#ifdef CONFIG_UART_INTERRUPT_DRIVEN
    /* A driver that has no interrupts refuses, and is polled. */
    if (uart_irq_callback_user_data_set(uart, on_uart_interrupt, NULL) == 0) {
        config->read = take_byte;
        uart_irq_rx_enable(uart);
    }
#endif
    if (!config->counter.read) {
        config->counter = start_counter();
    }
    truetick_init(config);
    for (;;) {
        truetick_poll();
        /* A sleep would lose bytes on a polled UART, and stop a counter of the core's cycles. */
        k_yield();
    }
}
