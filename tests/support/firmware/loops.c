/* Firmware for an MPS2 board whose workload is a known number of instructions. Macros choose the rest. */
#include <stddef.h>

#include "board.h"
#include "truetick_cortex_m.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define FPGA_COUNTER REGISTER(0x40028018u)
#define TIMER(offset) REGISTER(0x40000000u + (offset))
#define DUAL_TIMER(offset) REGISTER(0x40002000u + (offset))
#define SYSTICK(offset) REGISTER(0xE000E010u + (offset))

#define FPGA_UP 1
#define TIMER_DOWN 2
#define SYSTICK_DOWN 3
#define DUAL_TIMER_DOWN 4
#define SYSTICK_PORT 5
#define DWT_PORT 6

#ifndef COUNTER
#define COUNTER SYSTICK_PORT
#endif
#ifndef TOP
#define TOP 0xFFFFFFFFu
#endif
#ifndef HZ
#define HZ board_core_hz
#endif
#ifndef LOOPS
#define LOOPS 4000
#endif
#ifndef STACK_GAP
#define STACK_GAP 0
#endif
#ifndef CAPACITY
#define CAPACITY 32
#endif

static int32_t input[20], output[20];
static struct truetick_event events[CAPACITY];

/* Two instructions a turn. */
static inline void spin(uint32_t turns)
{
    __asm__ volatile("1: subs %0, #1\n\tbne 1b" : "+r"(turns) : : "cc");
}

static uint32_t read_counter(void)
{
#if COUNTER == FPGA_UP
    return FPGA_COUNTER & TOP;
#elif COUNTER == TIMER_DOWN
    return TIMER(4);
#elif COUNTER == SYSTICK_DOWN
    return SYSTICK(8);
#else
    return DUAL_TIMER(4) & TOP;
#endif
}

static struct truetick_counter start_counter(void)
{
    struct truetick_counter counter = {
        .name = "timer", .read = read_counter, .hz = HZ, .top = TOP, .counts_down = COUNTER != FPGA_UP};

    if (COUNTER == TIMER_DOWN) {
        TIMER(8) = TOP;
        TIMER(0) = 1;
    } else if (COUNTER == SYSTICK_DOWN) {
        SYSTICK(4) = TOP;
        SYSTICK(0) = 5;
    } else if (COUNTER == DUAL_TIMER_DOWN) {
        DUAL_TIMER(8) = 0x80;
    }
    return COUNTER == SYSTICK_PORT ? truetick_systick(HZ) : COUNTER == DWT_PORT ? truetick_dwt(HZ) : counter;
}

#ifdef FORCE_WRAPS
/* At the end of each request, puts the hardware a run or two short of its roll-over. */
static int read_byte(void)
{
    static uint32_t seed = 1;
    int byte = board_read();
    uint32_t ticks;

    if (byte != 0xC1) {
        return byte;
    }
    seed = seed * 1664525u + 1013904223u;
    ticks = 100 + (seed >> 8) % (3 * LOOPS);
    if (COUNTER == FPGA_UP) {
        FPGA_COUNTER = 0u - ticks;
    } else if (COUNTER == TIMER_DOWN) {
        TIMER(4) = ticks;
    } else if (COUNTER == DUAL_TIMER_DOWN) {
        DUAL_TIMER(0) = ticks;
    } else {
        /* SysTick can only be cleared, and then loads its reload value. */
        SYSTICK(4) = ticks;
        SYSTICK(8) = 0;
        while (!SYSTICK(8)) {
        }
        SYSTICK(4) = 0xFFFFFF;
    }
    return byte;
}
#else
#define read_byte board_read
#endif

static int run(void)
{
#if defined(OPERATORS)
    unsigned index;

    truetick_begin("Spin", "steady");
    spin(4000);
    truetick_end();
    truetick_begin("Spin", "varied");
    spin(LOOPS);
    truetick_end();
    for (index = 0; index < 20; index++) {
        output[index] = input[index] ^ 1;
    }
#elif defined(HOOK_PAIRS)
    unsigned pairs;

    for (pairs = 0; pairs < HOOK_PAIRS; pairs++) {
        truetick_begin("Nothing", NULL);
        truetick_end();
    }
#elif defined(MASKED)
    __asm__ volatile("cpsid i");
    spin(LOOPS);
    __asm__ volatile("cpsie i");
#elif defined(STACK_BYTES)
    volatile uint8_t frame[STACK_BYTES];
    static volatile uint8_t arena[STATIC_BYTES];

#ifdef FILL_FRAME
    for (unsigned index = 0; index < STACK_BYTES; index++) {
        frame[index] = 0;
    }
#endif
    frame[0] = arena[0];
    arena[1] = frame[0];
    spin(LOOPS);
#elif defined(FAULTS)
    __asm__ volatile("udf #0");
#else
    spin(LOOPS);
#endif
    return 0;
}

int main(void)
{
    static const struct truetick_tensor tensors[] = {
        {.name = "in", .dtype = "int32", .shape = "4x5", .data = input, .size = sizeof input},
        {.name = "out", .dtype = "int32", .data = output, .size = sizeof output, .is_output = true},
    };
    static struct truetick_config config = {
        .read = read_byte,
        .write = board_write,
        .run = run,
        .events = events,
        .event_count = CAPACITY,
        .tensors = tensors,
#ifdef OPERATORS
        .tensor_count = 2,
#endif
        .runtime = "loops",
#ifdef STACK_ROOM
        .stack_start = board_stack_end - STACK_ROOM,
        .stack_end = board_stack_end - STACK_GAP,
#endif
#ifdef ARENA_SIZE
        .arena_size = ARENA_SIZE,
#endif
    };

    config.counter = start_counter();
    truetick_init(&config);
    for (;;) {
#ifndef SILENT
        truetick_poll();
#endif
        board_idle();
    }
}
