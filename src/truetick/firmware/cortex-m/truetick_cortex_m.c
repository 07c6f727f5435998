#include "truetick_cortex_m.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define DWT_CONTROL REGISTER(0xE0001000u)
#define DWT_CYCLES REGISTER(0xE0001004u)
#define DWT_LOCK REGISTER(0xE0001FB0u)
#define SYSTICK_CONTROL REGISTER(0xE000E010u)
#define SYSTICK_RELOAD REGISTER(0xE000E014u)
#define SYSTICK_VALUE REGISTER(0xE000E018u)
#define INTERRUPT_STATE REGISTER(0xE000ED04u)
#define DEBUG_CONTROL REGISTER(0xE000EDFCu)

#define TRACE_ENABLE (1u << 24)
#define DWT_KEY 0xC5ACCE55u
#define SYSTICK_TOP 0xFFFFFFu
#define SYSTICK_PENDING_BIT 26
/* Enabled, interrupting, and on the core's clock. */
#define SYSTICK_RUNNING 7u

static volatile uint32_t systick_interrupts;

static uint32_t read_dwt(void)
{
    return DWT_CYCLES;
}

/* Not only at boot: pyOCD and probe-rs turn tracing off as they leave, after the new firmware has started. */
static void start_dwt(void)
{
    DEBUG_CONTROL |= TRACE_ENABLE;
    DWT_LOCK = DWT_KEY; /* An M7 ignores writes until then. */
    DWT_CONTROL |= 1u;
}

struct truetick_counter truetick_dwt(uint32_t core_hz)
{
    struct truetick_counter counter = {
        .name = "DWT", .read = read_dwt, .hz = core_hz, .top = 0xFFFFFFFFu, .start = start_dwt};

    start_dwt();
    return counter;
}

/* SysTick interrupts on reaching 0, one tick before it reloads. Less one, it rolls over at the interrupt. */
static uint32_t read_systick(void)
{
    return (SYSTICK_VALUE - 1u) & SYSTICK_TOP;
}

static uint32_t systick_overflows(void)
{
    /* In this order, a handler that runs in between makes the sum too high, and the agent reads again. */
    uint32_t pending = INTERRUPT_STATE >> SYSTICK_PENDING_BIT & 1u;

    return systick_interrupts + pending;
}

void truetick_systick_handler(void)
{
    systick_interrupts++;
}

struct truetick_counter truetick_systick(uint32_t core_hz)
{
    struct truetick_counter counter = {
        .name = "SysTick",
        .read = read_systick,
        .overflows = systick_overflows,
        .hz = core_hz,
        .top = SYSTICK_TOP,
        .counts_down = true,
    };

    SYSTICK_RELOAD = SYSTICK_TOP;
    SYSTICK_VALUE = 0;
    SYSTICK_CONTROL = SYSTICK_RUNNING;
    return counter;
}
