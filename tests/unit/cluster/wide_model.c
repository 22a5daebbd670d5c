/* A wide table gives what a simple model does, whatever flushes, compactions, splits and restarts
 * come between. TABLETFS_MODEL_SEED and TABLETFS_MODEL_SEEDS choose the seeds. */
#include "column/alter.h"
#include "column/family.h"
#include "engine/tablet/partial_flush.h"
#include "unit/cluster/support/cells_run.h"
#include "unit/cluster/support/draw.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    DEFAULT_SEEDS = 12
};

static struct tfs_family draw_family(struct cell_run *run, int family)
{
    struct tfs_retention keep = {.versions = 1 + (uint32_t)unit_below(&run->seed, 4)};
    keep.ttl_us = (int64_t)unit_below(&run->seed, 4) * 10 * TFS_SECOND_US;
    keep.min_versions = (uint32_t)unit_below(&run->seed, TFS_MIN(keep.versions, 2) + 1);
    run->cells.keep[family] = keep;
    return (struct tfs_family){.name = cell_families[family],
                               .keep = keep,
                               .compression = unit_below(&run->seed, TFS_COMPRESSION_ZSTD + 1)};
}

static void create(struct cell_run *run)
{
    static const uint32_t row_part = 0;
    struct tfs_error error;
    struct tfs_family families[CELL_FAMILIES];
    for (int i = 0; i < CELL_FAMILIES; i++)
        families[i] = draw_family(run, i);
    run->keeps_history = !draw_one_in(&run->seed, 3);
    struct tfs_table_settings settings = {.history_us =
                                              run->keeps_history ? TFS_DEFAULT_HISTORY_US : 0};
    const struct tfs_schema *plain = NULL;
    const struct tfs_schema *schema = NULL;
    OK(tfs_schema_create_wide(families, CELL_FAMILIES, settings, &plain, &error));
    struct tfs_schema draft = tfs_schema_draft(plain);
    struct tfs_hash_level level = {{1, &row_part}, 2};
    if (run->seed % 3 == 0)
        draft.partitioning = (struct tfs_partitioning){.level_count = 1, .levels = &level};
    cell_note("hash partitions", draft.partitioning.level_count);
    OK(tfs_schema_assemble(&draft, &schema, &error));
    run->rig = rig_create(schema, (struct rig_options){.seed = run->seed});
    tfs_schema_release(plain);
    tfs_schema_release(schema);
}

/* Always to the middle of a second, so that the microseconds of versions do not matter. */
static void pass_time(struct cell_run *run, int64_t seconds)
{
    run->now_ms = (run->now_ms / 1000 + seconds) * 1000 + 500;
    run->rig->machine->wall_us = run->now_ms * 1000;
    run->rig->machine->monotonic_us += seconds * TFS_SECOND_US;
    cell_run_trim(run);
}

static void alter(struct cell_run *run)
{
    struct tfs_error error;
    const struct tfs_schema *schema = tfs_schema_retain(run->rig->table->schema);
    int family = (int)unit_below(&run->seed, CELL_FAMILIES);
    OK(tfs_alter_begin(&schema, &error));
    if (run->cells.keep[family].versions == 0) {
        OK(tfs_alter_add_family(&schema, draw_family(run, family), &error));
        cell_note("add family", 1);
    } else if (schema->family_count > 1 && draw_one_in(&run->seed, 5)) {
        OK(tfs_alter_drop_family(&schema, cell_families[family], &error));
        run->cells.keep[family] = (struct tfs_retention){0};
        cells_clear(&run->cells, family);
        cell_note("drop family", 1);
    } else {
        OK(tfs_alter_family(&schema, draw_family(run, family), &error));
        cell_note("limit raised",
                  tfs_schema_family(schema, tfs_slice_of(cell_families[family]))->era_count);
    }
    OK(tfs_client_change_schema(run->rig->client, run->rig->table, schema, false, &error));
    OK(rig_use_table(run->rig, "t", &error));
    tfs_schema_release(schema);
    cell_run_record(run);
}

static void upkeep(struct cell_run *run, enum tfs_upkeep kind)
{
    struct tfs_error error;
    uint64_t rows = rig_stat(run->rig).rows;
    size_t tablets = rig_tablet_count(run->rig);
    int code = tfs_client_upkeep(run->rig->client, run->rig->table, kind, &error);
    if (code != EINVAL || kind != TFS_UPKEEP_SPLIT)
        OK(code);
    cell_note("flush", kind == TFS_UPKEEP_FLUSH);
    cell_note("swept", kind == TFS_UPKEEP_COMPACT ? rows - rig_stat(run->rig).rows : 0);
    cell_note("split", rig_tablet_count(run->rig) - tablets);
    OK(rig_use_table(run->rig, "t", &error));
}

/* As when a tablet reaches `flush_size`, with room for none, some or all of its families. */
static void flush_busy(struct cell_run *run)
{
    struct tfs_error error;
    for (size_t i = rig_tablet_count(run->rig); i-- > 0;) {
        rig_use_tablet(run->rig, i);
        struct tfs_tablet *tablet = run->rig->replica->tablet;
        struct tfs_layout *before = tfs_tablet_layout(tablet);
        OK(tfs_tablet_flush_busy(tablet, (size_t)256 << unit_below(&run->seed, 6), true, &error));
        OK(tfs_replica_report(run->rig->replica, &error));
        struct tfs_layout *after = tfs_tablet_layout(tablet);
        bool carried = tfs_memstore_stat(after->rows[TFS_ACTIVE]).keys > 0;
        cell_note("families carried", carried);
        cell_note("partial flush", carried && after->rowsets.count > before->rowsets.count);
        tfs_layout_release(before);
        tfs_layout_release(after);
        assert_int_equal(rig_stat(run->rig).saved_index, rig_stat(run->rig).applied_index);
    }
    OK(rig_sweep(run->rig, &error));
}

/* With no entry to replay, rows in memory can only have come from the manifest. */
static bool has_only_carried_rows(const struct rig *rig)
{
    struct tfs_tablet_stat stat = rig_stat(rig);
    return stat.active_bytes > 0 && stat.saved_index == stat.applied_index;
}

/* Its versions may begin a second ahead. */
static void meet_new_leader(struct cell_run *run)
{
    cell_run_read(run);
    pass_time(run, 3);
}

static void restart(struct cell_run *run)
{
    bool crash = draw_one_in(&run->seed, 2);
    cell_note("carried through a crash", crash && has_only_carried_rows(run->rig));
    if (crash)
        rig_crash(run->rig);
    else
        rig_restart(run->rig);
    cell_note(crash ? "crash" : "restart", 1);
    meet_new_leader(run);
}

static void step(struct cell_run *run)
{
    uint64_t choice = unit_below(&run->seed, 100);
    if (choice < 50) {
        cell_run_write(run);
        if (draw_one_in(&run->seed, 3)) {
            flush_busy(run);
            if (draw_one_in(&run->seed, 8))
                restart(run);
        }
    } else if (choice < 62) {
        pass_time(run, (int64_t)draw_size(&run->seed, 30));
    } else if (choice < 65 && tfs_schema_expires(run->rig->table->schema)) {
        /* With no TTL, reads have not logged the time that the model goes by. */
        run->rig->machine->wall_us -= (int64_t)draw_size(&run->seed, 100) * TFS_SECOND_US;
        cell_note("clock set back", 1);
    } else if (choice < 74) {
        alter(run);
    } else if (choice < 83) {
        upkeep(run, TFS_UPKEEP_FLUSH);
    } else if (choice < 92) {
        upkeep(run, TFS_UPKEEP_COMPACT);
    } else if (choice < 95) {
        upkeep(run, TFS_UPKEEP_SPLIT);
        meet_new_leader(run);
    } else {
        restart(run);
    }
}

static void wide_table_agrees_with_model(void **state)
{
    struct cell_run *run = calloc(1, sizeof *run);
    assert_non_null(run);
    run->seed = *(uint64_t *)*state;
    create(run);
    run->now_ms = run->rig->machine->wall_us / 1000;
    cell_run_record(run);
    pass_time(run, 3);
    cell_run_read(run);
    for (size_t i = 0; i < CELL_STEPS; i++) {
        step(run);
        cell_run_read(run);
    }
    rig_destroy(run->rig);
    free(run);
}

static void every_kind_of_operation_happened(void **state)
{
    static const char *const kinds[] = {"small batch",
                                        "bulk batch",
                                        "replace",
                                        "increment",
                                        "check-and-put",
                                        "check-and-put refused",
                                        "equal timestamp",
                                        "delete row",
                                        "delete row at",
                                        "delete row until",
                                        "delete family",
                                        "delete family at",
                                        "delete family until",
                                        "delete cell",
                                        "delete cell at",
                                        "delete cell until",
                                        "pushed out",
                                        "expired",
                                        "saved by MIN_VERSIONS",
                                        "clock set back",
                                        "add family",
                                        "drop family",
                                        "limit raised",
                                        "flush",
                                        "families carried",
                                        "partial flush",
                                        "carried through a crash",
                                        "swept",
                                        "split",
                                        "hash partitions",
                                        "restart",
                                        "crash",
                                        "past version",
                                        "change replayed"};
    if (*(uint64_t *)*state < DEFAULT_SEEDS)
        skip();
    for (size_t i = 0; i < TFS_COUNT(kinds); i++) {
        print_message("%s: %" PRIu64 "\n", kinds[i], cell_noted(kinds[i]));
        assert_true(cell_noted(kinds[i]) > 0);
    }
}

int main(void)
{
    uint64_t count = unit_setting("TABLETFS_MODEL_SEEDS", DEFAULT_SEEDS);
    struct tfs_arena arena = {0};
    struct CMUnitTest *tests = model_allocate(&arena, count + 1, sizeof *tests);
    uint64_t *seeds = model_allocate(&arena, count + 1, sizeof *seeds);
    for (uint64_t i = 0; i < count; i++) {
        char name[64];
        seeds[i] = unit_setting("TABLETFS_MODEL_SEED", 1) + i;
        snprintf(name, sizeof name, "wide_table_agrees_with_model, seed %" PRIu64, seeds[i]);
        tests[i] = (struct CMUnitTest){tfs_arena_string(&arena, tfs_slice_of(name)),
                                       wide_table_agrees_with_model, .initial_state = &seeds[i]};
    }
    tests[count] =
        (struct CMUnitTest)cmocka_unit_test_prestate(every_kind_of_operation_happened, &count);
    int failures = _cmocka_run_group_tests("wide_model", tests, count + 1, NULL, NULL);
    tfs_arena_destroy(&arena);
    return failures != 0;
}
