/* The truetick agent. The bytes that it speaks are described in truetick's docs/reference/wire-protocol.md. */
#include "truetick.h"

#include <stddef.h>

/* None of these occurs in UTF-8 text, so frames can share a UART with prints. */
enum { FRAME_START = 0xC0, FRAME_END = 0xC1, ESCAPE = 0xF5, ESCAPE_FLIP = 0x20 };
enum { HELLO = 1, TENSOR, WRITE, READ, RUN, EVENTS, STACK, REPLY = 0x80, REFUSAL = 0xFF };
enum { OTHER_VERSION = 1, NO_SESSION, BAD_REQUEST };
enum { OPERATOR_END, OPERATOR_BEGIN, RUN_EDGE };
enum { COUNTS_DOWN = 1, COUNTS_OVERFLOWS = 2, HAS_BEFORE_EACH = 4, HAS_RUN = 8, KNOWS_STACK = 16 };
enum { OUTSIDE, INSIDE, ESCAPED };
enum { HEADER_SIZE = 4, CRC_SIZE = 4, MOST_DATA = 64, LONGEST_FRAME = HEADER_SIZE + 8 + MOST_DATA + CRC_SIZE };

#define CRC_START 0xFFFFFFFFu
/* What the CRC register holds after a frame that is followed by its own CRC. */
#define CRC_RESIDUE 0xDEBB20E3u
/* Fills the unused stack. Its bytes differ, so that no memset writes it. */
#define PAINT 0xA55AC33Cu

static struct {
    struct truetick_event *next;
    /* Events are recorded below this. It is the start of the buffer while none are wanted. */
    struct truetick_event *limit;
    const struct truetick_config *config;
    /* Events that were not recorded since the latest RUN began. */
    uint32_t missed;
    /* How the latest RUN or STACK ended, kept in case its reply is lost. */
    struct {
        uint32_t missed;
        uint32_t status;
        uint32_t attempt;
        uint32_t stack_used;
        uint32_t stack_room;
    } outcome;
    uint32_t crc;
    /* The header of the latest request, so that a repeated RUN or STACK is answered and not run again. */
    uint32_t latest;
    uint8_t length;
    uint8_t state;
    bool greeted;
    bool has_run;
    uint8_t frame[LONGEST_FRAME];
} agent;

/* As an event's name, this marks the start or end of a reading. No string can have its address. */
#define EDGE_NAME ((const char *)&agent)

void truetick_begin(const char *type, const char *name)
{
    struct truetick_event *event = agent.next;
    const struct truetick_counter *counter;
    uint32_t (*overflows)(void);

    if ((uintptr_t)event >= (uintptr_t)agent.limit) {
        agent.missed++;
        return;
    }
    counter = &agent.config->counter;
    overflows = counter->overflows;
    agent.next = event + 1;
    event->type = type;
    event->name = name;
    if (!overflows) {
        event->reading = counter->read();
        return;
    }
    /* A reading and a count belong together only if no roll-over fell between them. */
    do {
        event->overflows = overflows();
        event->reading = counter->read();
    } while (overflows() != event->overflows);
}

void truetick_end(void)
{
    truetick_begin(NULL, NULL);
}

static void prepare(void)
{
    /* Hooks that it calls are no part of a run, and must not look like a full buffer. */
    uint32_t missed = agent.missed;

    if (agent.config->before_each) {
        agent.config->before_each();
    }
    agent.missed = missed;
}

static void run(uint32_t readings, uint32_t batch, bool profiled)
{
    const struct truetick_config *config = agent.config;
    struct truetick_event *end = config->events + config->event_count;
    struct truetick_event *hook_limit = profiled ? end : config->events;
    int status = 0;

    agent.next = config->events;
    agent.missed = 0;
    while (readings-- && !status) {
        uint32_t left = batch;

        prepare();
        agent.limit = end;
        truetick_begin(NULL, EDGE_NAME);
        agent.limit = hook_limit;
        while (left && (status = config->run()) == 0 && --left) {
            prepare();
        }
        agent.limit = end;
        truetick_begin(NULL, EDGE_NAME);
        agent.limit = config->events;
    }
    agent.outcome.missed = agent.missed;
    agent.outcome.status = (uint32_t)status;
    agent.has_run = true;
}

static uintptr_t own_frame(void)
{
    volatile uintptr_t address = (uintptr_t)&address;

    return address;
}

/* Paints the unused stack, runs once, and finds the lowest word that changed. */
static void measure_stack(void)
{
    const struct truetick_config *config = agent.config;
    /* Called through this it cannot be inlined, so its frame lies just below all that is in use. */
    uintptr_t (*volatile below)(void) = own_frame;
    uintptr_t start = ((uintptr_t)config->stack_start + 3u) & ~(uintptr_t)3u;
    uintptr_t top = (below() + 4u) & ~(uintptr_t)3u;
    uintptr_t word;

    agent.outcome.status = agent.outcome.stack_used = agent.outcome.stack_room = 0;
    /* On another stack than the declared one, painting would overwrite what lies between them. */
    if (top <= start || top > (uintptr_t)config->stack_end) {
        return;
    }
    prepare();
    for (word = start; word < top; word += 4) {
        *(volatile uint32_t *)word = PAINT;
    }
    agent.outcome.status = (uint32_t)config->run();
    for (word = start; word < top && *(volatile uint32_t *)word == PAINT; word += 4) {
    }
    agent.outcome.stack_used = (uint32_t)(top - word);
    agent.outcome.stack_room = (uint32_t)(top - start);
    agent.has_run = true;
}

static void add_to_crc(uint8_t byte)
{
    int bit;

    agent.crc ^= byte;
    for (bit = 0; bit < 8; bit++) {
        agent.crc = (agent.crc >> 1) ^ (agent.crc & 1u ? 0xEDB88320u : 0u);
    }
}

static void put_byte(uint8_t byte)
{
    add_to_crc(byte);
    /* Consoles rewrite line ends, and swallow XON and XOFF. */
    if (byte == FRAME_START || byte == FRAME_END || byte == ESCAPE || byte == '\n' || byte == '\r' ||
        byte == 0x11 || byte == 0x13) {
        agent.config->write(ESCAPE);
        byte ^= ESCAPE_FLIP;
    }
    agent.config->write(byte);
}

static void put_word(uint32_t word)
{
    int shift;

    for (shift = 0; shift < 32; shift += 8) {
        put_byte((uint8_t)(word >> shift));
    }
}

static void put_text(const char *text)
{
    while (text && *text) {
        put_byte((uint8_t)*text++);
    }
    put_byte(0);
}

static uint32_t word_at(unsigned offset)
{
    const uint8_t *bytes = agent.frame + offset;

    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

static void start_frame(uint8_t kind)
{
    agent.config->write(FRAME_START);
    agent.crc = CRC_START;
    put_byte(TRUETICK_PROTOCOL);
    put_byte(kind);
    put_byte(agent.frame[2]);
    put_byte(agent.frame[3]);
}

static void start_reply(void)
{
    start_frame((uint8_t)(agent.frame[1] | REPLY));
}

static void refuse(uint32_t reason)
{
    start_frame(REFUSAL);
    put_word(reason);
}

static uint32_t recorded(void)
{
    return (uint32_t)(agent.next - agent.config->events);
}

static bool fits(uint32_t first, uint32_t count, uint32_t size)
{
    return first <= size && count <= size - first;
}

static void put_description(void)
{
    const struct truetick_config *config = agent.config;
    const struct truetick_counter *counter = &config->counter;

    put_word(counter->hz);
    put_word(counter->divider);
    put_word(counter->top);
    put_word((uint32_t)((counter->counts_down ? COUNTS_DOWN : 0) | (counter->overflows ? COUNTS_OVERFLOWS : 0) |
                        (config->before_each ? HAS_BEFORE_EACH : 0) | (agent.has_run ? HAS_RUN : 0) |
                        (config->stack_end ? KNOWS_STACK : 0)));
    put_word(config->event_count);
    put_word(config->tensor_count);
    put_word(MOST_DATA);
    put_text(counter->name);
    put_text(config->runtime);
    if (config->arena_size) {
        put_word(config->arena_size);
    }
}

static void put_event(const struct truetick_event *event)
{
    uint8_t mark = event->name == EDGE_NAME ? RUN_EDGE : event->type ? OPERATOR_BEGIN : OPERATOR_END;

    put_byte(mark);
    put_word(event->reading);
    if (agent.config->counter.overflows) {
        put_word(event->overflows);
    }
    if (mark == OPERATOR_BEGIN) {
        put_text(event->type);
        put_text(event->name);
    }
}

/* Starts the reply and writes its payload. False, with nothing sent, if the request makes no sense. */
static bool serve(uint32_t size, bool repeated)
{
    const struct truetick_config *config = agent.config;
    uint8_t kind = agent.frame[1];
    uint32_t first = word_at(HEADER_SIZE), second = word_at(HEADER_SIZE + 4), third = word_at(HEADER_SIZE + 8);
    const struct truetick_tensor *tensor = first < config->tensor_count ? config->tensors + first : NULL;
    uint32_t index;

    if (kind == HELLO) {
        agent.greeted = true;
        if (config->counter.start) {
            config->counter.start();
        }
        start_reply();
        put_description();
    } else if (kind == TENSOR && size >= 4 && tensor) {
        start_reply();
        put_word(tensor->size);
        put_word(tensor->is_output);
        put_text(tensor->name);
        put_text(tensor->dtype);
        put_text(tensor->shape);
    } else if (kind == WRITE && size >= 8 && tensor && !tensor->is_output && fits(second, size - 8, tensor->size)) {
        for (index = 0; index < size - 8; index++) {
            ((uint8_t *)tensor->data)[second + index] = agent.frame[HEADER_SIZE + 8 + index];
        }
        start_reply();
    } else if (kind == READ && size >= 12 && tensor && fits(second, third, tensor->size)) {
        start_reply();
        for (index = 0; index < third; index++) {
            put_byte(((const uint8_t *)tensor->data)[second + index]);
        }
    } else if (kind == RUN && size >= 16 && first <= config->event_count / 2 && third <= 1) {
        if (!repeated) {
            agent.outcome.attempt = word_at(HEADER_SIZE + 12);
            run(first, second, third != 0);
        }
        start_reply();
        put_word(recorded());
        put_word(agent.outcome.missed);
        put_word(agent.outcome.status);
        put_word(agent.outcome.attempt);
    } else if (kind == EVENTS && size >= 8 && fits(first, second, recorded())) {
        start_reply();
        for (index = 0; index < second; index++) {
            put_event(config->events + first + index);
        }
    } else if (kind == STACK) {
        if (!repeated) {
            measure_stack();
        }
        start_reply();
        put_word(agent.outcome.status);
        put_word(agent.outcome.stack_used);
        put_word(agent.outcome.stack_room);
    } else {
        return false;
    }
    return true;
}

static void answer(void)
{
    uint32_t header = word_at(0);

    if (agent.frame[0] != TRUETICK_PROTOCOL) {
        refuse(OTHER_VERSION);
    } else if (!agent.greeted && agent.frame[1] != HELLO) {
        refuse(NO_SESSION);
    } else if (!serve(agent.length - (uint32_t)(HEADER_SIZE + CRC_SIZE), header == agent.latest)) {
        refuse(BAD_REQUEST);
    }
    agent.latest = header;
    put_word(~agent.crc);
    agent.config->write(FRAME_END);
}

static void take(uint8_t byte)
{
    if (byte == FRAME_START) {
        agent.state = INSIDE;
        agent.length = 0;
        agent.crc = CRC_START;
    } else if (agent.state == OUTSIDE) {
        return;
    } else if (byte == FRAME_END) {
        bool whole = agent.state == INSIDE && agent.length >= HEADER_SIZE + CRC_SIZE && agent.crc == CRC_RESIDUE;

        agent.state = OUTSIDE;
        /* A line that echoes brings our own replies back. */
        if (whole && !(agent.frame[1] & REPLY)) {
            answer();
        }
    } else if (byte == ESCAPE && agent.state == INSIDE) {
        agent.state = ESCAPED;
    } else if (agent.length == LONGEST_FRAME) {
        agent.state = OUTSIDE;
    } else {
        byte ^= agent.state == ESCAPED ? ESCAPE_FLIP : 0;
        agent.state = INSIDE;
        agent.frame[agent.length++] = byte;
        add_to_crc(byte);
    }
}

void truetick_init(const struct truetick_config *config)
{
    agent.config = config;
    agent.next = agent.limit = config->events;
    agent.latest = 0;
    agent.state = OUTSIDE;
    agent.greeted = agent.has_run = false;
}

void truetick_poll(void)
{
    int byte;

    while ((byte = agent.config->read()) >= 0) {
        take((uint8_t)byte);
    }
}
