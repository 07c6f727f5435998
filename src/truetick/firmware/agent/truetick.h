/* The truetick agent: runs a workload when the host asks, and sends back raw counter readings.
 *
 * C99, with no heap and no floating point. There is one agent in a program, used from one thread.
 * Start each struct from zero and fill it by field name: later releases add fields only at the end, and
 * take zero as their default.
 */
#ifndef TRUETICK_H
#define TRUETICK_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TRUETICK_PROTOCOL 1

struct truetick_counter {
    const char *name;
    /* From 0 to `top`. Nothing may set the counter while truetick_poll runs the workload. */
    uint32_t (*read)(void);
    /* Optional: how often it has rolled over, modulo 2^32. It must change just when `read` rolls over, so
     * count an interrupt that is still pending. Without it, a run longer than one period is refused. */
    uint32_t (*overflows)(void);
    /* It ticks hz / divider times a second. A divider of 0 means 1. */
    uint32_t hz;
    uint32_t divider;
    /* The largest reading, which is the modulus less one: 0xFFFFFF for 24 bits. */
    uint32_t top;
    bool counts_down;
    /* Optional: called whenever a host connects, to start again a counter that something may have stopped. */
    void (*start)(void);
};

/* Memory that the host fills before a run, or reads after one. Elements are little-endian. */
struct truetick_tensor {
    const char *name;
    /* As numpy names it, with its width: "float32", "int8". Or "bool". */
    const char *dtype;
    /* As in "1x3x8x8". NULL for a flat array. */
    const char *shape;
    void *data;
    /* In bytes. */
    uint32_t size;
    bool is_output;
};

/* The agent's own. A timed run takes two, and a profiled one two more for each operator. */
struct truetick_event {
    const char *type;
    const char *name;
    uint32_t reading;
    uint32_t overflows;
};

struct truetick_config {
    /* The next byte from the host, from 0 to 255, or a negative number if none is waiting. Bytes may come
     * during a run, and may be lost, but an overrun must not stop the UART: clear its error here. */
    int (*read)(void);
    /* Sends one byte, and waits for room if there is none. */
    void (*write)(uint8_t byte);
    struct truetick_counter counter;
    /* One inference. Any result but 0 ends the measurement, so that a failure is never taken for speed. */
    int (*run)(void);
    /* Optional, and in no sample: restores what a run uses up, such as an input that it overwrites. */
    void (*before_each)(void);
    /* Where readings wait until the timing is over. At least two. */
    struct truetick_event *events;
    uint32_t event_count;
    /* Optional. Inputs that are not listed are left to the firmware. */
    const struct truetick_tensor *tensors;
    uint32_t tensor_count;
    /* Optional: what runs the model, for the report. */
    const char *runtime;
    /* Optional: the lowest address of the stack that truetick_poll runs on, and the address just past its
     * highest. It must grow downwards. To find what a run needs, the agent overwrites the unused part, so
     * leave out any guard region. */
    void *stack_start;
    void *stack_end;
    /* Optional: the bytes of RAM that the model needs beside the stack, such as TFLite Micro's
     * arena_used_bytes(). Without it, the host takes the image's static RAM. */
    uint32_t arena_size;
};

/* `config`, and all that it points to, must stay valid from then on. */
void truetick_init(const struct truetick_config *config);

/* Serves the host, and returns when no byte is waiting. Call it often enough that the UART loses none. */
void truetick_poll(void);

/* Put these around each operator; pairs may nest. Only the pointers are kept, so the strings must outlive
 * the run. `type` is required. Operators with a NULL `name` are numbered in the order in which they run. */
void truetick_begin(const char *type, const char *name);
void truetick_end(void);

#ifdef __cplusplus
}
#endif

#endif
