#include "support/rig.h"

#include "raftlog/wal/wal.h"

#include <unistd.h>

enum {
    SECTOR_BYTES = 512
};

static int ignore_record(void *context, const struct tfs_record *record, uint64_t offset,
                         size_t size, struct tfs_error *error)
{
    (void)context, (void)record, (void)offset, (void)size, (void)error;
    return 0;
}

/* Two commands of one group, and no clean end. Gives the segment's bytes and their layout. */
static struct tfs_wal_image write_two(struct rig *rig, size_t last_size, struct tfs_buffer *file)
{
    struct tfs_error error;
    struct tally tally = {0};
    OK(tally_open(rig, 1, &tally, &error));
    OK(tally_add(&tally, 1, 30, &error));
    OK(tally_add(&tally, 20, last_size, &error));
    tally_close(&tally);
    faulty_disk_cut_power(rig->disk, 1);
    rig_close(rig);
    faulty_disk_crash(rig->disk);

    struct tfs_wal_image segment;
    struct tfs_path path = rig_segment_path(rig, 1);
    OK(tfs_file_load(&rig->world->env, path.text, file, &error));
    OK(tfs_wal_image_open(tfs_buffer_slice(file), &segment, &error));
    OK(tfs_wal_image_walk(&segment, ignore_record, NULL, &error));
    return segment;
}

static uint64_t recovered_sum(struct rig *rig)
{
    struct tfs_error error;
    struct tally tally = {0};
    OK(rig_open(rig, &error));
    OK(tally_open(rig, 1, &tally, &error));
    tally_close(&tally);
    rig_close(rig);
    return tally.now.sum;
}

TEST(a_flipped_bit_in_any_committed_byte_is_reported)
{
    struct tfs_error error;
    struct rig rig = rig_start(1);
    struct tfs_buffer file = {0};
    struct tfs_wal_image segment = write_two(&rig, 30, &file);
    for (uint64_t offset = 0; offset < segment.end; offset++) {
        rig_overwrite(&rig, 1, offset, &(char){(char)(file.data[offset] ^ 4)}, 1);
        REFUSED(rig_open(&rig, &error), EIO, "1.wal");
        rig_overwrite(&rig, 1, offset, file.data + offset, 1);
    }
    rig_overwrite(&rig, 1, segment.end + 3, "stray", 5);
    assert_int_equal(recovered_sum(&rig), 21);
    tfs_buffer_destroy(&file);
    rig_finish(&rig);
}

TEST(lost_sectors_are_a_torn_write_only_if_nothing_follows)
{
    static const char zeros[SECTOR_BYTES];
    struct tfs_error error;
    struct rig rig = rig_start(1);
    struct tfs_buffer file = {0};
    struct tfs_wal_image segment = write_two(&rig, (size_t)3 * SECTOR_BYTES, &file);
    assert_int_equal(segment.end / SECTOR_BYTES, 3);
    for (unsigned lost = 1; lost < 16; lost++) {
        rig_overwrite(&rig, 1, 0, file.data, file.size);
        for (uint64_t sector = 0; sector < 4; sector++) {
            uint64_t begin = TFS_MAX(sector * SECTOR_BYTES, segment.last_write);
            if (lost >> sector & 1)
                rig_overwrite(&rig, 1, begin, zeros, (sector + 1) * SECTOR_BYTES - begin);
        }
        assert_int_equal(recovered_sum(&rig), 1);
    }
    /* A clean end adds a write. */
    rig_overwrite(&rig, 1, 0, file.data, file.size);
    assert_int_equal(recovered_sum(&rig), 21);
    rig_overwrite(&rig, 1, SECTOR_BYTES, zeros, SECTOR_BYTES);
    REFUSED(rig_open(&rig, &error), EIO, "committed write");
    tfs_buffer_destroy(&file);
    rig_finish(&rig);
}

TEST(an_unsynced_entry_that_a_restart_applied_survives_the_next_crash)
{
    struct tfs_error error;
    for (uint64_t seed = 1; seed <= 10; seed++) {
        struct rig rig = rig_start(seed);
        struct tally tally = {0};
        OK(tally_open(&rig, 1, &tally, &error));
        faulty_disk_plan(rig.disk, (struct faulty_plan){FAULTY_SYNC, 1, EIO, false});
        REFUSED(tally_add(&tally, 5, 5000, &error), EIO, "cannot sync");
        tally_close(&tally);
        rig_close(&rig);

        OK(rig_open(&rig, &error));
        OK(tally_open(&rig, 1, &tally, &error));
        assert_int_equal(tally.now.sum, 5);
        tally_close(&tally);
        faulty_disk_cut_power(rig.disk, 1);
        rig_close(&rig);
        faulty_disk_crash(rig.disk);
        assert_int_equal(recovered_sum(&rig), 5);
        rig_finish(&rig);
    }
}

TEST(a_short_missing_or_foreign_segment_is_reported)
{
    struct tfs_error error;
    struct rig rig = rig_start(1);
    struct tally tally = {0};
    OK(tally_open(&rig, 1, &tally, &error));
    for (int i = 0; i < 3; i++)
        OK(tally_add(&tally, 1, 8 * TFS_MIB, &error));
    tally_close(&tally);
    rig_close(&rig);
    REFUSED(tfs_raftlog_open(rig.world->runtime, rig.world->directory, 8, &rig.raftlog, &error),
            EIO, "server 7's");
    struct tfs_path path = rig_segment_path(&rig, 2);
    assert_int_equal(truncate(path.text, 4096), 0);
    REFUSED(rig_open(&rig, &error), EIO, "2.wal, which comes before it, is damaged");
    assert_int_equal(unlink(path.text), 0);
    REFUSED(rig_open(&rig, &error), EIO, "2.wal, which comes before it, is missing");
    rig_finish(&rig);
}

static void append(struct tfs_wal_group *group, struct tfs_record record)
{
    struct tfs_error error;
    struct tfs_wal_append pending;
    OK(tfs_wal_reserve(group, 1, record.data.size, &pending, &error));
    tfs_wal_submit(&pending, &record, 1);
    OK(tfs_wal_wait(&pending, &error));
}

static struct tfs_wal_group *reopen(struct rig *rig, struct tfs_wal **wal,
                                    struct tfs_wal_group *group)
{
    struct tfs_error error;
    tfs_wal_detach(group);
    tfs_wal_destroy(*wal);
    OK(tfs_wal_open(rig->world->runtime, rig->world->directory, RIG_SERVER_ID, wal, &error));
    OK(tfs_wal_attach(*wal, 1, &group, &error));
    return group;
}

TEST(a_later_entry_truncates_and_a_vote_outlives_its_segment)
{
    static const char large[300 * 1024];
    struct tfs_error error;
    struct rig rig = rig_start(1);
    struct tfs_wal *wal = NULL;
    rig_close(&rig);
    struct tfs_wal_group *group = reopen(&rig, &wal, NULL);
    for (uint64_t index = 1; index <= 4; index++)
        append(group, (struct tfs_record){TFS_RECORD_COMMAND, 1, 1, 0, index, {"old", 3}});
    append(group, (struct tfs_record){TFS_RECORD_VOTE, 1, 6, .voted_for = 9});
    append(group, (struct tfs_record){TFS_RECORD_COMMAND, 1, 6, 0, 2, {large, sizeof large}});
    group = reopen(&rig, &wal, group);
    struct tfs_wal_state held = tfs_wal_state(group);
    assert_memory_equal(&held, (&(struct tfs_wal_state){6, 9, 1, 2}), sizeof held);
    assert_int_equal(tfs_wal_peek(group, 2).term, 6);

    tfs_wal_release(group, 2);
    OK(tfs_wal_trim(wal, &error));
    struct tfs_path path = rig_segment_path(&rig, 1);
    assert_int_equal(access(path.text, F_OK), -1);
    group = reopen(&rig, &wal, group);
    held = tfs_wal_state(group);
    assert_memory_equal(&held, (&(struct tfs_wal_state){6, 9, 3, 2}), sizeof held);
    tfs_wal_detach(group);
    tfs_wal_destroy(wal);
    rig_finish(&rig);
}

static void describe(struct tfs_buffer *out, uint64_t group_id, struct tfs_slice command)
{
    tfs_buffer_printf(out, "%d adds %d", (int)group_id, command.data[0]);
}

TEST(a_dump_has_a_line_for_each_record)
{
    struct tfs_error error;
    struct rig rig = rig_start(1);
    struct tfs_buffer file = {0};
    struct tfs_buffer text = {0};
    write_two(&rig, 8, &file);
    OK(tfs_wal_dump(tfs_buffer_slice(&file), describe, &text, &error));
    assert_string_equal(text.data, "segment 1 of server 7\n"
                                   "offset 72 group 1 term 1: vote, for no server\n"
                                   "offset 84 group 1 term 1 index 1: configuration, 3 bytes\n"
                                   "offset 99 group 1 term 1 index 2: command, 30 bytes: 1 adds 1\n"
                                   "offset 158 group 1 term 1 index 3: command, 8 bytes: 1 adds "
                                   "20\n");
    tfs_buffer_destroy(&file);
    tfs_buffer_destroy(&text);
    rig_finish(&rig);
}

enum {
    GROUPS = 3
};

struct model {
    struct tally tallies[GROUPS];
    uint64_t sums[GROUPS];     /* of what was acknowledged or recovered */
    uint64_t doubtful[GROUPS]; /* a value whose proposal ended in EIO */
    unsigned kept, dropped, refused;
};

static int recover_model(struct rig *rig, struct model *model, struct tfs_error *error)
{
    TFS_TRY(rig_open(rig, error));
    for (size_t i = 0; i < GROUPS; i++) {
        TFS_TRY(tally_open(rig, i + 1, &model->tallies[i], error));
        uint64_t sum = model->tallies[i].now.sum;
        if (sum != model->sums[i])
            assert_int_equal(sum, model->sums[i] + model->doubtful[i]);
        model->kept += sum != model->sums[i];
        model->dropped += sum == model->sums[i] && model->doubtful[i] != 0;
        model->sums[i] = sum;
        model->doubtful[i] = 0;
    }
    return 0;
}

static int random_step(struct rig *rig, struct model *model, uint64_t *seed,
                       struct tfs_error *error)
{
    if (unit_below(seed, 6) == 0) {
        for (size_t i = unit_below(seed, 2); i < GROUPS; i++)
            TFS_TRY(tally_save(&model->tallies[i], error));
        return tfs_raftlog_trim(rig->raftlog, error);
    }
    size_t i = unit_below(seed, GROUPS);
    uint64_t value = 1 + unit_below(seed, 1000000);
    size_t size = 8 + unit_below(seed, unit_below(seed, 8) == 0 ? 200000 : 2000);
    int code = tally_add(&model->tallies[i], value, size, error);
    model->sums[i] += code == 0 ? value : 0;
    model->doubtful[i] = code == EIO ? value : 0;
    model->refused += code == ENOSPC;
    return code;
}

static void live_until_a_fault(struct rig *rig, struct model *model, uint64_t *seed)
{
    struct tfs_error error;
    uint64_t nth = 1 + unit_below(seed, 100);
    unsigned kinds = unit_below(seed, 2) ? FAULTY_ANY : FAULTY_SYNC | FAULTY_CHANGE;
    bool lasting = unit_below(seed, 3) > 0;
    faulty_disk_plan(rig->disk, (struct faulty_plan){kinds, nth, lasting ? EIO : ENOSPC, lasting});
    int code = recover_model(rig, model, &error);
    for (int steps = 0; code == 0 && steps < 60; steps++) {
        code = random_step(rig, model, seed, &error);
        code = code == ENOSPC ? 0 : code;
    }
    if (code != 0 && faulty_disk_counts(rig->disk).faults == 0)
        fail_msg("%s", error.message);
    for (size_t i = 0; i < GROUPS; i++)
        tally_close(&model->tallies[i]);
    rig_close(rig);
    if (unit_below(seed, 4) > 0)
        faulty_disk_crash(rig->disk);
}

TEST(acknowledged_entries_survive_crashes_and_faults)
{
    struct tfs_error error;
    unsigned kept = 0;
    unsigned dropped = 0;
    unsigned refused = 0;
    uint64_t runs = unit_setting("TABLETFS_SEEDS", 20);
    for (uint64_t run = 1; run <= runs; run++) {
        uint64_t seed = run;
        struct rig rig = rig_start(seed);
        struct model model = {0};
        rig_close(&rig);
        for (int life = 0; life < 25; life++)
            live_until_a_fault(&rig, &model, &seed);
        faulty_disk_plan(rig.disk, (struct faulty_plan){0});
        OK(recover_model(&rig, &model, &error));
        for (size_t i = 0; i < GROUPS; i++)
            tally_close(&model.tallies[i]);
        rig_finish(&rig);
        kept += model.kept;
        dropped += model.dropped;
        refused += model.refused;
    }
    assert_true(kept > 0 && dropped > 0 && refused > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flipped_bit_in_any_committed_byte_is_reported),
        cmocka_unit_test(lost_sectors_are_a_torn_write_only_if_nothing_follows),
        cmocka_unit_test(an_unsynced_entry_that_a_restart_applied_survives_the_next_crash),
        cmocka_unit_test(a_short_missing_or_foreign_segment_is_reported),
        cmocka_unit_test(a_later_entry_truncates_and_a_vote_outlives_its_segment),
        cmocka_unit_test(a_dump_has_a_line_for_each_record),
        cmocka_unit_test(acknowledged_entries_survive_crashes_and_faults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
