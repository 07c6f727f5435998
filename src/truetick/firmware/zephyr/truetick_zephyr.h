/* The agent on Zephyr. It has been compiled only against stand-ins for Zephyr's headers. */
#ifndef TRUETICK_ZEPHYR_H
#define TRUETICK_ZEPHYR_H

#include "truetick.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Fills in `read` and `write` with the console's UART, and `counter`, unless it is set, with the counter
 * of CONFIG_TIMING_FUNCTIONS, or else the kernel's. Then serves the host for ever. It returns only if the
 * UART is not ready, with -ENODEV. */
int truetick_zephyr_serve(struct truetick_config *config);

#ifdef __cplusplus
}
#endif

#endif
