/* A stand-in with the signatures that Zephyr documents, over 24 bits of an MPS2 board's counter. */
#pragma once
#include <zephyr/kernel.h>

typedef uint64_t timing_t;
static int timing_is_ready, timing_users;

#define timing_init() (timing_is_ready = 1)
#define timing_start() (timing_users++)
#define timing_stop() (timing_users--)
#define timing_freq_get() ((uint64_t)25000000)

static inline timing_t timing_counter_get(void)
{
    return timing_is_ready && timing_users ? BOARD_COUNTER & 0xFFFFFFu : 0;
}

static inline uint64_t timing_cycles_get(volatile timing_t *const start, volatile timing_t *const end)
{
    return (*end - *start) & 0xFFFFFFu;
}
