/* Serves the model to `truetick bench` and `truetick profile`. */
#include "board.h"
#include "model.h"
#include "truetick_cortex_m.h"

/* truetick_systick or truetick_dwt. */
#ifndef START_COUNTER
#define START_COUNTER truetick_systick
#endif

/* Room for one profiled run, and for 32 plain ones at a time. */
static struct truetick_event events[2 * MODEL_NODE_COUNT + 64];

int main(void)
{
    static struct truetick_config config = {
        .read = board_read,
        .write = board_write,
        .run = model_run,
        .events = events,
        .event_count = sizeof events / sizeof events[0],
        .tensors = model_tensors,
        .tensor_count = MODEL_TENSOR_COUNT,
        .runtime = MODEL_RUNTIME,
        .stack_start = board_stack_start,
        .stack_end = board_stack_end,
    };

    config.counter = START_COUNTER(board_core_hz);
    truetick_init(&config);
    for (;;) {
        truetick_poll();
        board_idle();
    }
}
