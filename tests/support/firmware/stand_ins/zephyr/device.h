/* A stand-in with the signatures that Zephyr documents. */
#pragma once
#include <stdbool.h>

struct device {
    const char *name;
};

static const struct device chosen_zephyr_console = {"uart0"};

#define DT_CHOSEN(property) chosen_##property
#define DEVICE_DT_GET(node) (&(node))

static inline bool device_is_ready(const struct device *dev)
{
    return dev == &chosen_zephyr_console;
}
