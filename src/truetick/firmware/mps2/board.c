/* Start-up code and UART of Arm's MPS2 boards, as QEMU has them. */
#include "board.h"

#include <stddef.h>

#include "truetick_cortex_m.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define UART_DATA REGISTER(0x40004000u)
#define UART_STATE REGISTER(0x40004004u)
#define UART_CONTROL REGISTER(0x40004008u)
#define UART_CLEAR_INTERRUPT REGISTER(0x4000400Cu)
#define UART_DIVIDER REGISTER(0x40004010u)
#define ENABLE_INTERRUPTS REGISTER(0xE000E100u)
#define DISABLE_INTERRUPTS REGISTER(0xE000E180u)
#define CLEAR_PENDING REGISTER(0xE000E280u)
#define RESET_CONTROL REGISTER(0xE000ED0Cu)
#define COPROCESSOR_ACCESS REGISTER(0xE000ED88u)

#define TRANSMIT_FULL 1u
#define BYTE_WAITING 2u
/* Transmit, receive, and interrupt on receiving. */
#define UART_RUNNING 0xBu
#define RECEIVE_INTERRUPT 2u
#define UART_LINE 1u
#define BAUD 115200u
#define REQUEST_RESET 0x05FA0004u
#define FULL_FPU_ACCESS (0xFu << 20)

extern uint32_t data_image[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];
extern char end[], heap_limit[];
extern void (*const constructors_start[])(void), (*const constructors_end[])(void);
int main(void);
void board_reset(void);
void *_sbrk(ptrdiff_t bytes);

/* A C++ object with a destructor refers to this, which the omitted start-up files would define. */
__attribute__((weak)) void *__dso_handle;

const uint32_t board_core_hz = 25000000u;

int board_read(void)
{
    return UART_STATE & BYTE_WAITING ? (int)(UART_DATA & 0xFFu) : -1;
}

void board_write(uint8_t byte)
{
    while (UART_STATE & TRANSMIT_FULL) {
    }
    UART_DATA = byte;
}

void board_idle(void)
{
    /* The UART's interrupt only ends the sleep, and is never taken, so no byte can lengthen a run. */
    __asm__ volatile("cpsid i" ::: "memory");
    UART_CLEAR_INTERRUPT = RECEIVE_INTERRUPT;
    CLEAR_PENDING = UART_LINE;
    ENABLE_INTERRUPTS = UART_LINE;
    if (!(UART_STATE & BYTE_WAITING)) {
        __asm__ volatile("wfi");
    }
    DISABLE_INTERRUPTS = UART_LINE;
    __asm__ volatile("dsb\n\tisb\n\tcpsie i" ::: "memory");
}

/* malloc's source of memory. newlib's own has no limit, and would hand out the stack. */
__attribute__((weak)) void *_sbrk(ptrdiff_t bytes)
{
    static char *top = end;

    if (bytes > heap_limit - top) {
        return (void *)-1;
    }
    top += bytes;
    return top - bytes;
}

static void on_fault(void)
{
    const char *text = "The processor faulted.\n";

    while (*text) {
        board_write((uint8_t)*text++);
    }
    RESET_CONTROL = REQUEST_RESET;
    for (;;) {
    }
}

void board_reset(void)
{
    const uint32_t *from = data_image;
    uint32_t *to;
    void (*const *construct)(void);

#ifdef __ARM_FP
    COPROCESSOR_ACCESS |= FULL_FPU_ACCESS;
    __asm__ volatile("dsb\n\tisb" ::: "memory");
#endif
    for (to = data_start; to != data_end; to++) {
        *to = *from++;
    }
    for (to = bss_start; to != bss_end; to++) {
        *to = 0;
    }
    UART_DIVIDER = board_core_hz / BAUD;
    UART_CONTROL = UART_RUNNING;
    /* QEMU holds back bytes that came before the UART was on, until the data register is read. */
    (void)UART_DATA;
    for (construct = constructors_start; construct != constructors_end; construct++) {
        (*construct)();
    }
    main();
    on_fault();
}

static const struct {
    uint32_t *stack;
    void (*handlers[15])(void);
} vectors __attribute__((section(".vectors"), used)) = {
    stack_top,
    {board_reset, on_fault, on_fault, on_fault, on_fault, on_fault, [14] = truetick_systick_handler},
};
