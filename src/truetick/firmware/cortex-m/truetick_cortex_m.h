/* The counters of a bare-metal Cortex-M. Each function starts one, and returns it for `truetick_config`. */
#ifndef TRUETICK_CORTEX_M_H
#define TRUETICK_CORTEX_M_H

#include "truetick.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The 32-bit cycle counter of an M3 or later. It stops while the core sleeps, and has no overflow count. */
struct truetick_counter truetick_dwt(uint32_t core_hz);

/* The 24-bit system timer, which it takes over: not for firmware whose RTOS or HAL uses SysTick. */
struct truetick_counter truetick_systick(uint32_t core_hz);

/* Counts SysTick's overflows. Put it in the vector table, or call it from SysTick_Handler. */
void truetick_systick_handler(void);

#ifdef __cplusplus
}
#endif

#endif
