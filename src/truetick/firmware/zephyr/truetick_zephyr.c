#include "truetick_zephyr.h"

#include <errno.h>
#include <zephyr/device.h>
#include <zephyr/drivers/uart.h>
#include <zephyr/kernel.h>

static const struct device *const uart = DEVICE_DT_GET(DT_CHOSEN(zephyr_console));

static int read_byte(void)
{
    unsigned char byte;

    return uart_poll_in(uart, &byte) == 0 ? byte : -1;
}

static void write_byte(uint8_t byte)
{
    uart_poll_out(uart, byte);
}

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

int truetick_zephyr_serve(struct truetick_config *config)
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

    if (!device_is_ready(uart)) {
        return -ENODEV;
    }
    config->read = read_byte;
    config->write = write_byte;
    if (!config->counter.read) {
        config->counter = counter;
    }
    truetick_init(config);
    for (;;) {
        truetick_poll();
        /* A sleep would lose bytes on a UART that has no FIFO. */
        k_yield();
    }
}
