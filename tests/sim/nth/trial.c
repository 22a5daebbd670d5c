/* One failure, and what must hold after it. */
#include "sim/env/heap.h"
#include "sim/nth/nth.h"

#include <execinfo.h>
#include <inttypes.h>
#include <unistd.h>

/* Calls go on being counted for this long, since some work follows the answer. */
#define AFTERMATH_US (20 * TFS_MILLISECOND_US)
#define RETRY_PAUSE_US (500 * TFS_MILLISECOND_US)

enum {
    MAX_TRIES = 20
};

struct trial trial;
static struct attempt *attempt;
static int64_t first_blocks;
static struct state before, after, seen;
/* Until a restart, the result leaves open whether the operation took effect. */
static bool in_doubt;
static bool restarted;

static bool strikes(void)
{
    if (++attempt->calls != attempt->nth)
        return false;
    sim_log("this call fails");
    attempt->injected = true;
    attempt->frame_count = backtrace(attempt->frames, TFS_COUNT(attempt->frames));
    return true;
}

static bool intercept_heap(void)
{
    return !trial.sheltered && strikes();
}

static int intercept_disk(void *context, enum sim_call call)
{
    (void)context;
    bool counts = attempt->fault == FAULT_DISK || call == SIM_CALL_CHANGE ||
                  (attempt->fault == FAULT_POWER && call == SIM_CALL_SYNC);
    if (!counts || !strikes())
        return 0;
    if (attempt->fault == FAULT_POWER)
        sim_machine_cut_power(trial.machine);
    return attempt->fault == FAULT_FULL ? ENOSPC : EIO;
}

static enum result result_of(int code, const struct tfs_error *error)
{
    /* A split changes no row. */
    if (code != 0 && code != ETIMEDOUT && strcmp(trial.operation->name, "split") != 0)
        return FAILED;
    if (code == 0 || strstr(error->message, "was made, but") != NULL)
        return SUCCEEDED;
    return strstr(error->message, "may or may not") != NULL ? UNKNOWN : FAILED;
}

static int observe(struct tfs_error *error)
{
    return table_observe(TFS_LATEST, &seen, error);
}

static int check_past(struct tfs_error *error)
{
    struct state past;
    if (!seen.exists || trial.past_version == 0)
        return 0;
    TFS_TRY(table_observe(trial.past_version, &past, error));
    history_compare("the past", trial.past_version, &trial.past, past.rows.of, 0, KEY_COUNT);
    return 0;
}

static bool is_seen(const struct state *state)
{
    bool same = seen.exists == state->exists && seen.defined == state->defined &&
                seen.extra == state->extra && seen.tablets == state->tablets;
    for (size_t key = 0; key < KEY_COUNT; key++)
        same &= row_equal(seen.rows.of[key], state->rows.of[key]);
    return same;
}

/* The node may refuse to go on, if it says that a restart will help. */
static bool has_stopped(const struct tfs_error *error)
{
    bool stopped = !restarted && attempt->injected &&
                   (strstr(error->message, "until a restart") != NULL ||
                    strstr(error->message, "mount it again") != NULL);
    attempt->stopped |= stopped;
    return stopped;
}

static void check(const char *when)
{
    struct tfs_error error;
    if (node_call(observe, &error) != 0) {
        if (!has_stopped(&error))
            sim_fail("%s, a read fails: %s", when, error.message);
        return;
    }
    if (!is_seen(&before) && !is_seen(&after))
        sim_fail("%s, the table is neither as it was nor as it would become", when);
    if (!is_seen(&trial.state) && !in_doubt)
        sim_fail("%s, the operation has %s effect", when, is_seen(&after) ? "taken" : "not taken");
    /* What has been seen to happen may not be undone. */
    in_doubt &= !is_seen(&after);
    trial.state = seen;
}

static void cut_power_and_check(const char *when)
{
    if (!trial.machine->off)
        sim_machine_cut_power(trial.machine);
    node_stop();
    node_start();
    restarted = true;
    check(when);
    node_must("a read of the past", check_past);
}

static bool is_done(void)
{
    return trial.operation->model != NULL && is_seen(&after);
}

static void restart_and_retry(void)
{
    cut_power_and_check("after a power cut");
    in_doubt = false;
    if (!is_done())
        node_must("after a power cut, the second try", trial.operation->run);
    trial.state = after;
    check("after a power cut and the second try");
    trial_end();
}

/* The node may need a moment to get over the fault, and an operation in doubt may yet end. */
static void retry_at_once(void)
{
    struct tfs_error error;
    for (int tries = 1; !is_done() && node_call(trial.operation->run, &error) != 0; tries++) {
        if (has_stopped(&error)) {
            trial_end();
            return;
        }
        if (tries == MAX_TRIES)
            sim_fail("with no restart, the operation goes on failing: %s", error.message);
        in_doubt |= result_of(error.code, &error) != FAILED;
        sim_sleep(RETRY_PAUSE_US);
        check("between tries");
    }
    in_doubt = false;
    trial.state = after;
    check("after the second try");
    cut_power_and_check("after the second try and a power cut");
    trial_end();
}

static enum result run_with_fault(void)
{
    if (attempt->fault == FAULT_MEMORY)
        sim_heap_intercept = intercept_heap;
    else
        trial.machine->disk.intercept = intercept_disk;
    int code = node_call(trial.operation->run, &attempt->error);
    bool heard = !trial.machine->off;
    sim_sleep(AFTERMATH_US);
    sim_heap_intercept = NULL;
    trial.machine->disk.intercept = NULL;
    if (code == 0)
        attempt->error.message[0] = '\0';
    if (code != 0 && !attempt->injected)
        sim_fail("it fails with no fault");
    return heard ? result_of(code, &attempt->error) : UNKNOWN;
}

static void run_attempt(void)
{
    attempt->result = run_with_fault();
    sim_log("the result: %s", attempt->error.message);
    in_doubt = attempt->result == UNKNOWN;
    trial.state = attempt->result == SUCCEEDED ? after : before;
    if (!trial.machine->off) {
        check("at once");
        if (!attempt->stopped && node_fork(retry_at_once) != 0)
            _exit(1);
    }
    restart_and_retry();
}

bool trial_passes(struct attempt *shared)
{
    attempt = shared;
    return node_fork(run_attempt) == 0;
}

void trial_begin(const struct shape *shape, const struct operation *operation)
{
    first_blocks = sim_live_blocks();
    trial = (struct trial){shape, operation, .machine = sim_machine_create(0, "node")};
    node_start();
    node_must("the preparation", operation_prepare);
    sim_sleep(AFTERMATH_US);
    before = after = trial.state;
    if (operation->model != NULL)
        operation->model(&after);
}

void trial_end(void)
{
    node_stop();
    sim_machine_destroy(trial.machine);
    if (sim_live_blocks() != first_blocks)
        sim_fail("%" PRId64 " blocks of memory have leaked", sim_live_blocks() - first_blocks);
}
