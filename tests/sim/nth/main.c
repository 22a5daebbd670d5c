/* Sweeps N for each operation, shape and fault. */
#include "sim/nth/nth.h"

#include <execinfo.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static const char usage_text[] =
    "usage: nth [-o OPERATION] [-t typed|wide] [-f disk|full|power|memory] [OPTION...]\n"
    "  -e N  try only every Nth call\n"
    "  -n N  try only that call\n"
    "  -s N  the seed, which orders the threads and tears the writes (1)\n"
    "  -v    print what happens\n";

static const char *const fault_names[FAULTS] = {"disk", "full", "power", "memory"};

static struct {
    const char *operation, *shape, *fault;
    uint64_t stride, only, seed;
} options = {.stride = 1, .seed = 1};

struct subject {
    const char *shape_name;
    const struct shape *shape;
    const struct operation *operation;
};

static struct attempt *attempt;
static uint64_t tried, failed;

static bool is_chosen(const char *choice, const char *name)
{
    return choice == NULL || strcmp(choice, name) == 0;
}

static void report(const struct subject *subject)
{
    extern const char image_start[] __asm__("__executable_start");
    fprintf(stderr,
            "  replay with: nth -o %s -t %s -f %s -n %" PRIu64 " -s %" PRIu64 " -v\n"
            "  its result: %s\n  the call:",
            subject->operation->name, subject->shape_name, fault_names[attempt->fault],
            attempt->nth, options.seed, attempt->error.message);
    for (int i = 0; i < attempt->frame_count && attempt->frames[i] != NULL; i++)
        fprintf(stderr, " %#tx", (char *)attempt->frames[i] - image_start - 1);
    fprintf(stderr, "\n");
    failed++;
}

static bool passes(const struct subject *subject, enum fault fault, uint64_t nth)
{
    *attempt = (struct attempt){fault, .nth = nth};
    bool passed = trial_passes(attempt);
    if (!passed)
        report(subject);
    return passed;
}

/* A run with no fault counts the calls. */
static void sweep(const struct subject *subject, enum fault fault)
{
    uint64_t results[RESULTS] = {0};
    uint64_t injected = 0;
    uint64_t stopped = 0;
    if (!passes(subject, fault, 0))
        return;
    uint64_t calls = attempt->calls;
    uint64_t first = 1 + (tried + options.seed) % TFS_MAX(TFS_MIN(options.stride, calls), 1);
    uint64_t last = options.only != 0 ? TFS_MIN(options.only, calls) : calls;
    for (uint64_t nth = options.only != 0 ? options.only : first; nth <= last;
         nth += options.stride) {
        if (passes(subject, fault, nth))
            results[attempt->result]++;
        if (!attempt->injected)
            sim_fail("call %" PRIu64 " of %" PRIu64 " never came", nth, calls);
        injected++;
        stopped += attempt->stopped;
    }
    printf("%-10s %-5s %-6s %5" PRIu64 " of %5" PRIu64 " calls: %5" PRIu64 " succeeded %5" PRIu64
           " failed %5" PRIu64 " unknown; %" PRIu64 " took a restart\n",
           subject->operation->name, subject->shape_name, fault_names[fault], injected, calls,
           results[SUCCEEDED], results[FAILED], results[UNKNOWN], stopped);
    if (injected == 0)
        sim_fail("the sweep injected nothing");
    tried += injected;
}

static void sweep_faults(void *context)
{
    const struct subject *subject = context;
    trial_begin(subject->shape, subject->operation);
    for (enum fault fault = 0; fault < FAULTS; fault++) {
        if (is_chosen(options.fault, fault_names[fault]))
            sweep(subject, fault);
    }
    trial_end();
}

static void parse(int count, char **words)
{
    for (int letter; (letter = getopt(count, words, "o:t:f:e:n:s:v")) != -1;) {
        char *end = "";
        uint64_t number = strchr("ens", letter) != NULL ? strtoull(optarg, &end, 10) : 1;
        if (letter == '?' || *end != '\0' || number == 0) {
            fputs(usage_text, stderr);
            exit(2);
        }
        options.operation = letter == 'o' ? optarg : options.operation;
        options.shape = letter == 't' ? optarg : options.shape;
        options.fault = letter == 'f' ? optarg : options.fault;
        options.stride = letter == 'e' ? number : options.stride;
        options.only = letter == 'n' ? number : options.only;
        options.seed = letter == 's' ? number : options.seed;
        sim.verbose |= letter == 'v';
    }
}

int main(int count, char **words)
{
    struct subject shapes[] = {{"typed", .shape = &typed_shape}, {"wide", .shape = &wide_shape}};
    parse(count, words);
    setlinebuf(stdout);
    /* Page faults are most of the cost, and LMDB clears 2 MiB at each start unless it is mapped. */
    mallopt(M_MMAP_THRESHOLD, TFS_MIB);
    mallopt(M_TRIM_THRESHOLD, 1024 * TFS_MIB);
    attempt =
        mmap(NULL, sizeof *attempt, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (attempt == MAP_FAILED)
        return 2;
    /* The first call loads a library, which every fork would do again. */
    backtrace(attempt->frames, 1);
    for (size_t i = 0; i < operation_count * TFS_COUNT(shapes); i++) {
        struct subject *subject = &shapes[i % TFS_COUNT(shapes)];
        subject->operation = &operations[i / TFS_COUNT(shapes)];
        if (is_chosen(options.operation, subject->operation->name) &&
            is_chosen(options.shape, subject->shape_name))
            sim_run(options.seed, sweep_faults, subject);
    }
    printf("%" PRIu64 " of %" PRIu64 " faults broke a promise\n", failed, tried);
    return failed > 0 || tried == 0;
}
