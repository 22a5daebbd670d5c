/* Runs seeds in child processes, so that a crash names its seed. See ../README.md. */
#include "sim/cluster/run.h"
#include "sim/env/pool.h"

#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static const char usage_text[] =
    "usage: sim [-s FIRST_SEED] [-n SEEDS] [-o OPERATIONS] [OPTION...]\n"
    "  -r N     run the first N seeds twice, and compare their traces\n"
    "  -k       keep going after a seed fails\n"
    "  -a       fail unless every kind of fault and operation occurred\n"
    "  -v       print what happens\n"
    "  -w NAME  go without log-sync, block-sync, retries, read-fence or version-fence\n";

#define TALLY_NAME(id, name) name,

#ifdef __SANITIZE_ADDRESS__
#define SANITIZED true
#else
#define SANITIZED false
#endif

enum {
    MAX_CPU_SECONDS = 60, /* of one seed; more is a loop that never waits */
    /* A new process spends a tenth of a seed on page faults, but a leak is reported only at exit.
     */
    SEEDS_PER_CHILD = SANITIZED ? 1 : 100
};

/* What the children have done, in memory that they share with their parent. */
struct progress {
    uint64_t done;
    int64_t simulated_us;
    uint64_t counts[SIM_TALLY_COUNT];
    uint64_t traces[]; /* of the seeds that are to be run again */
};

struct options {
    uint64_t first, count, repeats;
    size_t operations;
    bool keeps_going, wants_all;
};

/* Moves and dirties what malloc gives, to show up a run that depends on either. */
static void disturb_heap(void)
{
    static void *volatile kept[512];
    mallopt(M_PERTURB, 0x5a);
    for (size_t i = 0; i < TFS_COUNT(kept); i++)
        kept[i] = malloc(16 + i * 37 % 1024);
    for (size_t i = 0; i < TFS_COUNT(kept); i += 2)
        free(kept[i]);
}

static void run_one(const struct options *options, struct progress *progress)
{
    size_t operations = options->operations;
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = MAX_CPU_SECONDS}, NULL);
    sim.traces_bytes = progress->done < options->repeats;
    sim_run(options->first + progress->done, run_seed, &operations);
}

static void run_some(const struct options *options, struct progress *progress)
{
    /* Memory that goes back to the kernel costs a fault for each page when it is next used. */
    mallopt(M_MMAP_THRESHOLD, 32 * TFS_MIB);
    mallopt(M_TRIM_THRESHOLD, 1024 * TFS_MIB);
    for (uint64_t end = TFS_MIN(options->count, progress->done + SEEDS_PER_CHILD);;) {
        if (!SANITIZED)
            sim_pool_reset();
        run_one(options, progress);
        progress->simulated_us += sim.now_us;
        for (size_t i = 0; i < SIM_TALLY_COUNT; i++)
            progress->counts[i] += sim.counts[i];
        if (progress->done < options->repeats)
            progress->traces[progress->done] = sim.trace;
        if (progress->done + 1 == end)
            return;
        progress->done++;
    }
}

static void run_again(const struct options *options, struct progress *progress)
{
    disturb_heap();
    run_one(options, progress);
    if (sim.trace != progress->traces[progress->done])
        sim_fail("it does not give the same run twice");
}

/* The child moves `done` to the last seed that it begins, and this moves it past that. */
static bool passes(void (*body)(const struct options *, struct progress *),
                   const struct options *options, struct progress *progress)
{
    int status = 0;
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        body(options, progress);
        exit(0);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0) {
        perror("sim");
        exit(2);
    }
    uint64_t seed = options->first + progress->done++;
    if (WIFSIGNALED(status))
        fprintf(stderr, "seed %" PRIu64 " fails: %s\n", seed, strsignal(WTERMSIG(status)));
    if (status != 0)
        printf("replay with: sim -s %" PRIu64 " -o %zu -v\n", seed, options->operations);
    return status == 0;
}

static struct options parse(int count, char **words)
{
    struct options options = {.first = 1, .count = 1, .operations = 1000};
    for (int letter; (letter = getopt(count, words, "s:n:o:r:w:kav")) != -1;) {
        char *end = "";
        uint64_t number = strchr("snor", letter) != NULL ? strtoull(optarg, &end, 10) : 0;
        if (letter == '?' || *end != '\0' || (letter == 'w' && !sabotage(optarg))) {
            fputs(usage_text, stderr);
            exit(2);
        }
        options.first = letter == 's' ? number : options.first;
        options.count = letter == 'n' ? number : options.count;
        options.operations = letter == 'o' ? number : options.operations;
        options.repeats = letter == 'r' ? number : options.repeats;
        options.keeps_going |= letter == 'k';
        options.wants_all |= letter == 'a';
        sim.verbose |= letter == 'v';
    }
    return options;
}

/* True if none is zero. */
static bool print_counts(const uint64_t *counts)
{
    static const char *const names[] = {SIM_TALLIES(TALLY_NAME)};
    bool all = true;
    for (size_t i = 0; i < SIM_TALLY_COUNT; i++) {
        printf("%12" PRIu64 " %s\n", counts[i], names[i]);
        all &= counts[i] > 0;
    }
    return all;
}

static double cpu_seconds(void)
{
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / TFS_SECOND_US;
}

int main(int count, char **words)
{
    struct options options = parse(count, words);
    options.repeats = TFS_MIN(options.repeats, options.count);
    struct progress *progress = mmap(NULL, sizeof *progress + options.repeats * sizeof(uint64_t),
                                     PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    uint64_t failed = 0;
    if (progress == MAP_FAILED)
        return 2;
    while (progress->done < options.count && (failed == 0 || options.keeps_going))
        failed += !passes(run_some, &options, progress);
    uint64_t done = progress->done;
    uint64_t trace = 0;
    for (progress->done = 0; progress->done < options.repeats && failed == 0;) {
        trace = trace * 31 + progress->traces[progress->done];
        failed += !passes(run_again, &options, progress);
    }
    bool lacking = !print_counts(progress->counts) && options.wants_all;
    if (options.repeats > 0 && failed == 0)
        printf("%" PRIu64 " seeds gave the same runs twice, whose hash is %016" PRIx64 "\n",
               options.repeats, trace);
    printf("%" PRIu64 " of %" PRIu64 " seeds failed; %" PRId64
           " simulated seconds in %.1f of CPU\n",
           failed, done, progress->simulated_us / TFS_SECOND_US, cpu_seconds());
    if (lacking)
        printf("some kind of fault or operation never occurred\n");
    return failed > 0 || lacking;
}
