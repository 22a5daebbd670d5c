/* Runs seeds, each in a child process, so that a crash names its seed. See ../README.md. */
#include "sim/cluster/run.h"

#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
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

enum {
    MAX_CPU_SECONDS = 60 /* of one seed; more is a loop that never waits */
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

static void run_child(uint64_t seed, size_t operations, bool disturbed, struct sim_world *result)
{
    setrlimit(RLIMIT_CPU, &(struct rlimit){MAX_CPU_SECONDS, MAX_CPU_SECONDS + 1});
    /* Memory that goes back to the kernel costs a fault for each page when it is next used. */
    mallopt(M_MMAP_THRESHOLD, 32 * TFS_MIB);
    mallopt(M_TRIM_THRESHOLD, 1024 * TFS_MIB);
    if (disturbed)
        disturb_heap();
    sim_run(seed, run_seed, &operations);
    *result = sim;
    exit(0);
}

static bool passes(uint64_t seed, size_t operations, bool disturbed, struct sim_world *result)
{
    int status = 0;
    fflush(stdout);
    pid_t child = fork();
    if (child == 0)
        run_child(seed, operations, disturbed, result);
    if (child < 0 || waitpid(child, &status, 0) < 0) {
        perror("sim");
        exit(2);
    }
    if (WIFSIGNALED(status))
        fprintf(stderr, "seed %" PRIu64 " fails: %s\n", seed, strsignal(WTERMSIG(status)));
    else if (status != 0)
        printf("replay with: sim -s %" PRIu64 " -o %zu -v\n", seed, operations);
    return status == 0;
}

static bool repeats(uint64_t seed, size_t operations, struct sim_world *result)
{
    uint64_t trace = result->trace;
    if (passes(seed, operations, true, result) && result->trace == trace)
        return true;
    fprintf(stderr, "seed %" PRIu64 " fails: it does not give the same run twice\n", seed);
    return false;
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
    struct sim_world total = {0};
    struct sim_world *result =
        mmap(NULL, sizeof *result, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    uint64_t done = 0;
    uint64_t failed = 0;
    if (result == MAP_FAILED)
        return 2;
    for (; done < options.count && (failed == 0 || options.keeps_going); done++) {
        uint64_t seed = options.first + done;
        if (!passes(seed, options.operations, false, result) ||
            (done < options.repeats && !repeats(seed, options.operations, result))) {
            failed++;
            continue;
        }
        total.now_us += result->now_us;
        for (size_t i = 0; i < SIM_TALLY_COUNT; i++)
            total.counts[i] += result->counts[i];
    }
    bool lacking = !print_counts(total.counts) && options.wants_all;
    printf("%" PRIu64 " of %" PRIu64 " seeds failed; %" PRId64
           " simulated seconds in %.1f of CPU\n",
           failed, done, total.now_us / TFS_SECOND_US, cpu_seconds());
    if (lacking)
        printf("some kind of fault or operation never occurred\n");
    return failed > 0 || lacking;
}
