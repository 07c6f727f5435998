// Firmware in C++, whose run lasts as long as its global objects say.
#include <stdlib.h>

#include "board.h"
#include "truetick_cortex_m.h"

namespace {

volatile uint32_t turns = 1;

struct Step {
    Step(uint32_t factor, uint32_t more) { turns = turns * factor + more; }
    ~Step() { turns = 0; }
};

// In the order of their priorities, they make (1 + 999) * 4 turns.
Step second(4, 0);
Step first __attribute__((init_priority(200))) (1, 999);

int run()
{
    uint32_t left = turns;
    __asm__ volatile("1: subs %0, #1\n\tbne 1b" : "+r"(left) : : "cc");
    return 0;
}

}  // namespace

int main()
{
    static truetick_config config;

    // The board has 4 MiB, part of which is the stack's.
    void *volatile too_large = malloc(4000000);
    config.event_count = too_large ? 0 : 64;
    config.events = static_cast<truetick_event *>(calloc(64, sizeof(truetick_event)));
    config.read = board_read;
    config.write = board_write;
    config.run = run;
    config.counter = truetick_systick(board_core_hz);
    truetick_init(&config);
    for (;;) {
        truetick_poll();
        board_idle();
    }
}
