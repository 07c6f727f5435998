/* A stand-in with the signatures that Zephyr documents, over an MPS2 board's free-running counter. */
#pragma once
#include <stdint.h>

#define BOARD_COUNTER (*(volatile uint32_t *)0x40028018u)

#ifdef CONFIG_TIMING_FUNCTIONS
/* As coarse as an nRF52's real-time clock. */
#define KERNEL_DIVIDER 800
#else
#define KERNEL_DIVIDER 1
#endif

static inline uint32_t k_cycle_get_32(void)
{
    return BOARD_COUNTER / KERNEL_DIVIDER;
}

#ifdef CONFIG_TIMER_HAS_64BIT_CYCLE_COUNTER
static inline uint64_t k_cycle_get_64(void)
{
    /* The low word rolls over soon after the start. */
    return 0xFFF00000ull + k_cycle_get_32();
}
#endif

#define sys_clock_hw_cycles_per_sec() (25000000 / KERNEL_DIVIDER)

static inline void k_yield(void)
{
}

/* A queue of single bytes, for one writer and one reader, neither of which waits. */
struct k_msgq {
    volatile uint8_t *bytes;
    uint32_t size;
    volatile uint32_t put, taken;
};

#define K_NO_WAIT 0
#define K_MSGQ_DEFINE(name, message_size, count, align) \
    static uint8_t name##_bytes[(message_size) * (count)]; \
    struct k_msgq name = {name##_bytes, count, 0, 0}

static inline int k_msgq_put(struct k_msgq *queue, const void *data, int timeout)
{
    if (queue->put - queue->taken == queue->size || timeout != K_NO_WAIT) {
        return -35;
    }
    queue->bytes[queue->put % queue->size] = *(const uint8_t *)data;
    queue->put++;
    return 0;
}

static inline int k_msgq_get(struct k_msgq *queue, void *data, int timeout)
{
    if (queue->put == queue->taken || timeout != K_NO_WAIT) {
        return -35;
    }
    *(uint8_t *)data = queue->bytes[queue->taken % queue->size];
    queue->taken++;
    return 0;
}
