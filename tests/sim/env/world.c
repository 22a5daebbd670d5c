#include "sim/env/world.h"

#include "base/frame.h"
#include "sim/env/machine.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

struct sim_world sim;

uint64_t sim_random(void)
{
    uint64_t bits = sim.random += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

uint64_t sim_below(uint64_t bound)
{
    return (uint64_t)(((unsigned __int128)sim_random() * bound) >> 64);
}

int64_t sim_spread(int64_t least, int64_t most)
{
    int doublings = __builtin_clzll((uint64_t)least) - __builtin_clzll((uint64_t)most);
    int64_t base = least << sim_below((uint64_t)doublings + 1);
    int64_t value = base + (int64_t)sim_below((uint64_t)base);
    return TFS_MIN(value, most);
}

void sim_trace_bytes(const void *data, size_t size)
{
    sim_trace(size > 0 && sim.traces_bytes ? tfs_crc32(0, data, size) : size);
}

static void print(const char *format, va_list arguments)
{
    char line[2048];
    const struct sim_process *process = sim_process();
    vsnprintf(line, sizeof line, format, arguments);
    fprintf(stderr, "%11.6f %s%s/%s: %s\n", (double)sim.now_us / TFS_SECOND_US,
            process != NULL ? process->machine->name : "",
            process != NULL && process->dead ? "(dead)" : "", sim_thread_name(), line);
}

void sim_log(const char *format, ...)
{
    if (!sim.verbose)
        return;
    va_list arguments;
    va_start(arguments, format);
    print(format, arguments);
    va_end(arguments);
}

void sim_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "seed %" PRIu64 " fails at", sim.seed);
    print(format, arguments);
    va_end(arguments);
    if (sim.verbose)
        sim_print_threads();
    _exit(1);
}
