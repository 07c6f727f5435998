/* An application of the Zephyr port, with the TFLite Micro adapter reporting its operators. */
#include "truetick_zephyr.h"

int invoke(void);

int main(void)
{
    static struct truetick_event events[32];
    static struct truetick_config config = {.run = invoke, .events = events, .event_count = 32};

    return truetick_zephyr_serve(&config);
}
