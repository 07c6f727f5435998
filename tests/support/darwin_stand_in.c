/* What truetick calls in macOS's libSystem, as a Mac with four fast and four slow cores would answer. */
#include <stdint.h>
#include <string.h>
#include <unistd.h>

struct proc_taskinfo {
    uint64_t virtual_size, resident_size, total_user, total_system, threads_user, threads_system;
    int32_t counters[12];
};

enum { CHILD = 5000001, GRANDCHILD, ZOMBIE, ORPHAN };
static uint64_t ticks;

static int answer(const void *value, size_t length, void *to, size_t *size) {
    memcpy(to, value, *size = length);
    return 0;
}

int sysctlbyname(const char *name, void *to, size_t *size, void *new_value, size_t new_size) {
    if (new_value || new_size) return -1;
    if (!strcmp(name, "machdep.cpu.brand_string")) return answer("Apple M2", 9, to, size);
    if (!strcmp(name, "hw.optional.arm64")) return answer(&(int32_t){1}, 4, to, size);
    if (!strcmp(name, "hw.physicalcpu")) return answer(&(int32_t){8}, 4, to, size);
    if (strstr(name, "hw.perflevel0.") && strstr(name, "cpu")) return answer(&(int32_t){4}, 4, to, size);
    if (!strcmp(name, "hw.memsize")) return answer(&(int64_t){16LL << 30}, 8, to, size);
    if (!strcmp(name, "kern.memorystatus_level")) return answer(&(int32_t){25}, 4, to, size);
    if (!strcmp(name, "hw.l2cachesize")) return answer(&(int64_t){4 << 20}, 8, to, size);
    return -1;
}

int proc_listpids(uint32_t type, uint32_t value, void *to, int size) {
    size_t written = 0;
    (void)size;
    if (type == 2 && value == (uint32_t)getpid()) answer((int[]){ORPHAN, CHILD, getpid()}, 12, to, &written);
    if (type == 6 && value == (uint32_t)getpid()) answer((int[]){CHILD, ZOMBIE}, 8, to, &written);
    if (type == 6 && value == CHILD) answer((int[]){GRANDCHILD}, 4, to, &written);
    return (int)written;
}

int proc_pidinfo(int pid, int flavor, uint64_t argument, void *to, int size) {
    if (pid == ZOMBIE || flavor != 4 || argument || size != sizeof(struct proc_taskinfo)) return 0;
    ticks += pid == CHILD ? 12000 : 0;
    *(struct proc_taskinfo *)to = (struct proc_taskinfo){1ULL << 40, 1 << 20, ticks, ticks, 7, 7, {0}};
    return size;
}

int mach_timebase_info(uint32_t *info) {
    info[0] = 125, info[1] = 3;
    return 0;
}

uint32_t _dyld_image_count(void) { return 2; }

const char *_dyld_get_image_name(uint32_t index) { return index ? NULL : "/opt/engine/libengine.dylib"; }
