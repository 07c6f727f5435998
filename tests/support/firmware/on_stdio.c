/* The agent on the host, between stdin and stdout, with its buffers where a sanitiser guards them. */
#include <stdio.h>
#include <stdlib.h>

#include "truetick.h"

enum { EVENTS = 12, INPUT_SIZE = 100, OUTPUT_SIZE = 10, MOST_RUNS = 50 };

static uint32_t ticks, runs;

static int read_byte(void)
{
    runs = 0;
    return getchar();
}

static void write_byte(uint8_t byte)
{
    putchar(byte);
}

static uint32_t read_counter(void)
{
    return ticks += 0x30000000u;
}

static uint32_t read_overflows(void)
{
    return 7;
}

/* Fails in the end, since a request may ask for billions of runs. */
static int run(void)
{
    truetick_begin("Outer", "outer");
    truetick_begin("Inner", NULL);
    truetick_end();
    truetick_end();
    return ++runs > MOST_RUNS ? -1 : 0;
}

int main(void)
{
    struct truetick_tensor tensors[] = {
        {.name = "in", .dtype = "uint8", .data = calloc(INPUT_SIZE, 1), .size = INPUT_SIZE},
        {.dtype = "uint8", .data = calloc(OUTPUT_SIZE, 1), .size = OUTPUT_SIZE, .is_output = true},
    };
    struct truetick_config config = {
        .read = read_byte,
        .write = write_byte,
        .counter = {.read = read_counter, .overflows = read_overflows, .hz = 1000, .top = 0xFFFFFFFFu},
        .run = run,
        .events = calloc(EVENTS, sizeof(struct truetick_event)),
        .event_count = EVENTS,
        .tensors = tensors,
        .tensor_count = 2,
    };

    run(); /* Hooks may be called before the agent starts. */
    truetick_init(&config);
    truetick_poll();
    free(config.events);
    free(tensors[0].data);
    free(tensors[1].data);
    return 0;
}
