/* Random operations on a real node and on a plain model, which must agree on every version.
 *
 * TABLETFS_MODEL_SEED is the first seed, and TABLETFS_MODEL_SEEDS how many to run. A single seed
 * prints each thing that it does. */
#include "unit/cluster/support/run.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    DEFAULT_SEEDS = 24,
    OPERATIONS = 320
};

static const struct {
    void (*run)(struct run *run);
    unsigned weight;
} operations[] = {
    {run_small_batch, 140},   {run_staged_batch, 30},
    {run_flush, 28},          {run_scored_step, 12},
    {run_arbitrary_step, 28}, {run_upkeep_on_request, 2},
    {run_sweep, 10},          {run_pass_time, 20},
    {run_jump_wall_clock, 4}, {run_fill_disk, 4},
    {run_restart, 2},         {run_cut_power, 6},
    {run_use_reader, 30},     {run_pile_up_redo, 2},
    {run_alter, 6},           {run_check_past_schema, 10},
    {run_reshape, 18},
};

/* With each kind of batch and of refusal, both small and bulk, these must all have happened. */
static const char *const required[] = {
    "key: integer",
    "key: text",
    "key: composite",
    "key: none",
    "table: over 64 columns",
    "table: several pages",
    "history: none",
    "history: short",
    "history: long",
    "bulk: through the client",
    "bulk: staged across a split",
    "batch in doubt: committed",
    "batch in doubt: left nothing",
    "upkeep: flush",
    "upkeep: compact all",
    "upkeep: give space back",
    "upkeep: restart",
    "upkeep: split",
    "upkeep: split again",
    "failure: in a split",
    "scored step: expire",
    "scored step: merge",
    "scored step: fold",
    "scored step: combine",
    "scored step: while busy",
    "scored step: while idle",
    "scored step: on request",
    "arbitrary step: merge",
    "arbitrary step: fold",
    "arbitrary step: combine",
    "writes during: flush",
    "writes during: merge",
    "writes during: fold",
    "writes during: combine",
    "writes during: scored step",
    "writes during: bulk commit",
    "clock: time passes",
    "clock: wall jumps back",
    "clock: wall jumps ahead",
    "failure: full disk",
    "failure: killed",
    "failure: crash",
    "failure: in mid-operation",
    "failure: in recovery",
    "read: the present",
    "read: the past",
    "read: range and columns",
    "read: seek",
    "read: changes since",
    "read: commits",
    "read: refused as too old",
    "plan: measured",
    "plan: one segment",
    "plan: several segments",
    "held: snapshot",
    "held: scan",
    "alter: add column",
    "alter: drop column",
    "alter: rename column",
    "alter: type",
    "alter: default",
    "alter: NOT NULL",
    "alter: add range",
    "alter: drop range",
    "range: a key outside is refused",
    "range: changes end at a drop",
    "failure: in a change of ranges",
    "alter: add key",
    "writes during: add key",
    "add key: refused",
    "add key: refused for a write meanwhile",
    "failure: in adding a key",
    "alter: refused",
    "alter: with a reader open",
    "read: an earlier schema",
};
static const char *const required_batches[] = {"insert",          "upsert",  "update",  "increment",
                                               "delete",          "changes", "replace", "reinsert",
                                               "partial columns", "NULLs"};
static const char *const required_refusals[] = {"duplicate", "missing key", "NOT NULL", "overflow",
                                                "expected version"};

struct campaign {
    uint64_t first_seed, seeds;
    uint64_t begun, finished;
    struct run_tally tally;
};

/* Any DEFAULT_SEEDS seeds in a row have each shape. */
static struct draw_shape choose_shape(struct run *run, uint64_t number)
{
    static const char *const keys[DRAW_KEY_SHAPES] = {"integer", "text", "composite", "none"};
    static const struct {
        const char *name;
        int64_t us;
    } histories[] = {{"none", 0}, {"short", 5 * TFS_SECOND_US}, {"long", TFS_DEFAULT_HISTORY_US}};
    struct draw_shape shape = {.key = (enum draw_key_shape)(number % DRAW_KEY_SHAPES),
                               .history_us = histories[number % TFS_COUNT(histories)].us};
    shape.columns = 4 + unit_below(&run->seed, 5);
    shape.keys = 3 + draw_size(&run->seed, 200);
    run_note(run, "key", keys[shape.key]);
    run_note(run, "history", histories[number % TFS_COUNT(histories)].name);
    if (number % 23 == 0) {
        shape.keys = 3 * TFS_PAGE_ROWS;
    } else if (number % 13 == 0) {
        shape.columns += 64;
        run_note(run, "table", "over 64 columns");
    }
    return shape;
}

static void note_pages(struct run *run)
{
    struct tfs_layout *layout = tfs_tablet_layout(run->rig->replica->tablet);
    bool several = false;
    for (size_t i = 0; i < layout->rowsets.count; i++)
        several |= layout->rowsets.items[i]->rows > TFS_PAGE_ROWS;
    tfs_layout_release(layout);
    if (several)
        run_note(run, "table", "several pages");
}

/* Each seed favours some operations and neglects others, which reaches states that an even mixture
 * never would: many rowsets, long chains of deltas, a memory store that is never flushed. */
static void operate(struct run *run, size_t long_batch_at)
{
    uint64_t limits[TFS_COUNT(operations)];
    uint64_t total = 0;
    for (size_t i = 0; i < TFS_COUNT(operations); i++)
        limits[i] = total += operations[i].weight * draw_size(&run->seed, 8);
    for (size_t step = 0; step < OPERATIONS; step++) {
        if (step == long_batch_at) {
            run_long_batch(run);
            note_pages(run);
        }
        uint64_t choice = unit_below(&run->seed, total);
        size_t i = 0;
        while (choice >= limits[i])
            i++;
        /* A table with no key spends half of its life so. */
        run->adds_key = step >= OPERATIONS / 2;
        operations[i].run(run);
        if (run->splits && draw_one_in(&run->seed, 50))
            run_split(run);
        run_note(run, "all", "operations");
        if (draw_one_in(&run->seed, 2))
            run_check_some_version(run);
    }
}

static void check_end(struct run *run)
{
    run_close_readers(run);
    run_check_every_version(run);
    run->failing = true;
    run_flush(run);
    run_sweep(run);
    /* Tablets that have split may share blocks. */
    if (rig_tablet_count(run->rig) == 1)
        assert_int_equal(rig_block_bytes(run->rig), rig_stat(run->rig).stored_bytes);
}

/* A seed that failed has left its node open. */
static void stop_after_failure(const struct campaign *campaign)
{
    print_error("To replay the failure: TABLETFS_MODEL_SEED=%" PRIu64 " TABLETFS_MODEL_SEEDS=1\n",
                campaign->first_seed + campaign->finished);
    _Exit(EXIT_FAILURE);
}

static void node_agrees_with_model(void **state)
{
    struct tfs_error error;
    struct campaign *campaign = *state;
    if (campaign->begun > campaign->finished)
        stop_after_failure(campaign);
    uint64_t number = campaign->first_seed + campaign->begun++;
    struct run run = {.seed = number, .tally = &campaign->tally, .traced = campaign->seeds == 1};
    run.splits = number % 5 < 2;
    struct draw_shape shape = choose_shape(&run, number);
    draw_table(&run.seed, shape, &run.model);
    if (shape.key == DRAW_INTEGER_KEY && number / DRAW_KEY_SHAPES % 2 == 1)
        run_partition(&run, shape.keys);
    /* With little memory, the cache keeps next to nothing. */
    size_t memory_bytes = draw_one_in(&run.seed, 4) ? TFS_MIB : 0;
    run.rig = rig_create(run.model.schema,
                         (struct rig_options){.seed = number, .memory_bytes = memory_bytes});
    struct model_commit making = {.version = rig_stat(run.rig).version};
    OK(TFS_PUSH(&run.model.commits, making, &error));

    size_t long_batch_at = unit_below(&run.seed, 16 * (uint64_t)OPERATIONS);
    operate(&run, shape.keys > TFS_PAGE_ROWS ? 0 : long_batch_at);
    check_end(&run);
    rig_destroy(run.rig);
    run_destroy_past_models(&run);
    model_destroy(&run.model);
    campaign->finished++;
}

static void expect_event(const struct run_tally *tally, const char *prefix, const char *rest)
{
    char name[sizeof tally->events[0].name];
    snprintf(name, sizeof name, "%s%s", prefix, rest);
    for (size_t i = 0; i < tally->count; i++) {
        if (strcmp(tally->events[i].name, name) == 0)
            return;
    }
    fail_msg("this never happened: %s", name);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void every_kind_of_operation_happened(void **state)
{
    struct campaign *campaign = *state;
    struct run_tally *tally = &campaign->tally;
    if (campaign->begun > campaign->finished)
        stop_after_failure(campaign);
    qsort(tally->events, tally->count, sizeof tally->events[0], compare_names);
    for (size_t i = 0; i < tally->count; i++)
        print_message("%12" PRIu64 "  %s\n", tally->events[i].times, tally->events[i].name);
    if (campaign->seeds < DEFAULT_SEEDS)
        skip();
    for (size_t i = 0; i < TFS_COUNT(required); i++)
        expect_event(tally, "", required[i]);
    for (size_t i = 0; i < TFS_COUNT(required_batches); i++) {
        expect_event(tally, "small: ", required_batches[i]);
        expect_event(tally, "bulk: ", required_batches[i]);
    }
    for (size_t i = 0; i < TFS_COUNT(required_refusals); i++) {
        expect_event(tally, "small refusal: ", required_refusals[i]);
        expect_event(tally, "bulk refusal: ", required_refusals[i]);
    }
}

int main(void)
{
    struct campaign campaign = {.first_seed = unit_setting("TABLETFS_MODEL_SEED", 1),
                                .seeds = unit_setting("TABLETFS_MODEL_SEEDS", DEFAULT_SEEDS)};
    struct tfs_arena arena = {0};
    struct CMUnitTest *tests = model_allocate(&arena, campaign.seeds + 1, sizeof *tests);
    for (uint64_t i = 0; i < campaign.seeds; i++) {
        char name[64];
        snprintf(name, sizeof name, "node_agrees_with_model, seed %" PRIu64,
                 campaign.first_seed + i);
        tests[i] = (struct CMUnitTest){tfs_arena_string(&arena, tfs_slice_of(name)),
                                       node_agrees_with_model, .initial_state = &campaign};
    }
    tests[campaign.seeds] =
        (struct CMUnitTest)cmocka_unit_test_prestate(every_kind_of_operation_happened, &campaign);
    int failures = _cmocka_run_group_tests("model", tests, campaign.seeds + 1, NULL, NULL);
    tfs_arena_destroy(&arena);
    return failures != 0;
}
