/* A stand-in with the signatures that Zephyr documents, over an MPS2 board's free-running counter. */
#pragma once
#include <stdint.h>

static inline uint32_t k_cycle_get_32(void)
{
    return *(volatile uint32_t *)0x40028018u;
}

#ifdef CONFIG_TIMER_HAS_64BIT_CYCLE_COUNTER
static inline uint64_t k_cycle_get_64(void)
{
    /* The low word rolls over soon after the start. */
    return 0xFFF00000ull + k_cycle_get_32();
}
#endif

#define sys_clock_hw_cycles_per_sec() 25000000

static inline void k_yield(void)
{
}
