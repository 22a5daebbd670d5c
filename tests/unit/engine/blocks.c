#include "engine/block/store.h"
#include "support/faulty_disk.h"
#include "support/unit.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_BLOCK_BYTES = 20000
};

struct rig {
    struct unit_world *world;
    struct faulty_disk *disk;
    struct tfs_blocks *blocks;
};

static void open_store(struct rig *rig)
{
    struct tfs_error error;
    OK(tfs_blocks_open(rig->world->runtime, rig->world->directory, &rig->blocks, &error));
}

static void close_store(struct rig *rig)
{
    tfs_blocks_destroy(rig->blocks);
    rig->blocks = NULL;
}

static struct rig start(uint64_t seed)
{
    struct rig rig = {unit_world_create(TFS_MIB, 0), faulty_disk_create(seed), NULL};
    rig.world->runtime->env = faulty_disk_env(rig.disk);
    open_store(&rig);
    return rig;
}

static void finish(struct rig *rig)
{
    close_store(rig);
    unit_world_destroy(rig->world);
    faulty_disk_destroy(rig->disk);
}

static void fill(char *bytes, size_t size, uint64_t pattern)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)((pattern + i) % 251 + 1);
}

static int try_create(struct rig *rig, size_t size, uint64_t pattern, struct tfs_block **out,
                      struct tfs_error *error)
{
    char bytes[MAX_BLOCK_BYTES];
    fill(bytes, size, pattern);
    struct tfs_block_label label = {7, 8, pattern, "adhoc_index"};
    return tfs_blocks_create(rig->blocks, (struct tfs_slice){bytes, size}, &label, out, error);
}

static struct tfs_block *create(struct rig *rig, size_t size, uint64_t pattern)
{
    struct tfs_error error;
    struct tfs_block *block = NULL;
    OK(try_create(rig, size, pattern, &block, &error));
    return block;
}

static uint64_t create_synced(struct rig *rig, size_t size, uint64_t pattern)
{
    struct tfs_error error;
    uint64_t id = tfs_block_place(create(rig, size, pattern))->id;
    OK(tfs_blocks_sync(rig->blocks, &error));
    return id;
}

static struct tfs_block *expect(struct rig *rig, uint64_t id, size_t size, uint64_t pattern)
{
    struct tfs_error error;
    struct tfs_block *block = NULL;
    char wanted[MAX_BLOCK_BYTES];
    char got[MAX_BLOCK_BYTES];
    OK(tfs_blocks_find(rig->blocks, id, &block, &error));
    assert_int_equal(tfs_block_place(block)->length, size);
    OK(tfs_block_read(block, 0, got, size, &error));
    fill(wanted, size, pattern);
    assert_int_equal(memcmp(got, wanted, size), 0);
    return block;
}

static struct tfs_path path_of(struct rig *rig, const char *name)
{
    struct tfs_error error;
    struct tfs_path path;
    OK(tfs_path_format(&path, &error, "%s/%s", rig->world->directory, name));
    return path;
}

/* Zeros if there is no such file. */
static struct stat status_of(struct rig *rig, const char *name)
{
    struct stat status = {0};
    struct tfs_path path = path_of(rig, name);
    stat(path.text, &status);
    return status;
}

static void flip(struct rig *rig, const char *name, off_t offset)
{
    struct tfs_path path = path_of(rig, name);
    int handle = open(path.text, O_RDWR);
    char byte = 0;
    assert_int_equal(pread(handle, &byte, 1, offset), 1);
    byte ^= 0x10;
    assert_int_equal(pwrite(handle, &byte, 1, offset), 1);
    close(handle);
}

static void describe(void *context, const struct tfs_block_record *record)
{
    tfs_buffer_printf(context, "%d@%d+%d %s %d %s;", (int)record->place.id,
                      (int)record->place.offset, (int)record->place.length, record->label.part,
                      (int)record->label.rowset_id, record->live ? "live" : "dead");
}

TEST(blocks_lie_end_to_end_and_are_listed_in_their_final_state)
{
    struct tfs_error error;
    struct rig rig = start(1);
    struct tfs_block *first = create(&rig, 30, 5);
    create_synced(&rig, 40, 6);
    char byte;
    REFUSED(tfs_block_read(first, 30, &byte, 1, &error), EIO, "not inside block 1");
    tfs_block_release(first);
    OK(tfs_blocks_collect(rig.blocks, &error));

    struct tfs_buffer text = {0};
    OK(tfs_blocks_visit_container(rig.blocks, 1, describe, &text, &error));
    assert_string_equal(text.data, "1@16+30 adhoc_index 5 dead;2@46+40 adhoc_index 6 live;");
    OK(tfs_blocks_read_container(rig.blocks, 1, 46, &byte, 1, &error));
    assert_int_equal(byte, 7);
    REFUSED(tfs_blocks_read_container(rig.blocks, 2, 0, &byte, 1, &error), ENOENT, "container 2");
    tfs_buffer_destroy(&text);
    finish(&rig);
}

TEST(tiny_dead_blocks_free_their_pages_and_then_their_container)
{
    enum {
        COUNT = 2000
    };
    struct tfs_error error;
    struct rig rig = start(1);
    struct tfs_block *blocks[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        blocks[i] = create(&rig, 100, i);
    OK(tfs_blocks_sync(rig.blocks, &error));
    for (size_t parity = 0; parity < 2; parity++) {
        for (size_t i = 1 + parity; i < COUNT; i += 2)
            tfs_block_release(blocks[i]);
        OK(tfs_blocks_collect(rig.blocks, &error));
    }
    assert_in_range(status_of(&rig, "1.data").st_blocks * 512, 1, 16 * TFS_KIB);
    tfs_block_release(expect(&rig, 1, 100, 0));
    tfs_block_release(blocks[0]);
    OK(tfs_blocks_collect(rig.blocks, &error));
    assert_int_equal(status_of(&rig, "1.data").st_nlink, 0);
    assert_int_equal(status_of(&rig, "1.metadata").st_nlink, 0);

    close_store(&rig);
    open_store(&rig);
    assert_true(create_synced(&rig, 1, 0) > COUNT);
    finish(&rig);
}

TEST(start_up_reclaims_unrecorded_bytes_and_unfound_blocks)
{
    struct tfs_error error;
    struct rig rig = start(1);
    uint64_t kept = create_synced(&rig, 100, 1);
    create_synced(&rig, MAX_BLOCK_BYTES, 2);
    for (int i = 0; i < 10; i++)
        create(&rig, MAX_BLOCK_BYTES, 3);
    close_store(&rig);
    open_store(&rig);
    tfs_block_release(expect(&rig, kept, 100, 1));
    OK(tfs_blocks_collect(rig.blocks, &error));
    expect(&rig, kept, 100, 1);
    tfs_blocks_reclaim(rig.blocks);
    OK(tfs_blocks_collect(rig.blocks, &error));
    assert_in_range(status_of(&rig, "1.data").st_blocks * 512, 1, 16 * TFS_KIB);
    expect(&rig, kept, 100, 1);
    finish(&rig);
}

TEST(damaged_records_are_reported_and_their_data_is_kept)
{
    struct tfs_error error;
    struct rig rig = start(1);
    create_synced(&rig, 100, 1);
    off_t last_frame = status_of(&rig, "1.metadata").st_size;
    uint64_t id = create_synced(&rig, MAX_BLOCK_BYTES, 2);
    close_store(&rig);
    for (off_t offset = 0; offset < last_frame; offset++) {
        flip(&rig, "1.metadata", offset);
        open_store(&rig);
        assert_true(rig.blocks->containers->salvaged);
        expect(&rig, id, MAX_BLOCK_BYTES, 2);
        close_store(&rig);
        flip(&rig, "1.metadata", offset);
    }

    flip(&rig, "1.metadata", last_frame + 20);
    open_store(&rig);
    struct tfs_block *block = NULL;
    REFUSED(tfs_blocks_find(rig.blocks, id, &block, &error), EIO, "block 2 is missing");
    tfs_blocks_reclaim(rig.blocks);
    OK(tfs_blocks_collect(rig.blocks, &error));
    assert_true(create_synced(&rig, 1, 0) > id);
    close_store(&rig);
    flip(&rig, "1.metadata", last_frame + 20);
    open_store(&rig);
    expect(&rig, id, MAX_BLOCK_BYTES, 2);
    finish(&rig);
}

TEST(damaged_records_and_headers_are_written_again_from_memory)
{
    struct tfs_error error;
    struct rig rig = start(1);
    uint64_t first = create_synced(&rig, 100, 1);
    uint64_t second = create_synced(&rig, 200, 2);
    const off_t offsets[] = {3, 30, status_of(&rig, "1.metadata").st_size - 1};
    for (size_t i = TFS_COUNT(offsets); i-- > 0;) {
        flip(&rig, "1.metadata", offsets[i]);
        OK(tfs_blocks_mend(rig.blocks, true, &error));
    }
    flip(&rig, "1.data", 3);
    OK(tfs_blocks_mend(rig.blocks, true, &error));
    uint64_t third = create_synced(&rig, 300, 3);
    close_store(&rig);
    open_store(&rig);
    assert_false(rig.blocks->containers->salvaged);
    expect(&rig, first, 100, 1);
    expect(&rig, second, 200, 2);
    expect(&rig, third, 300, 3);
    finish(&rig);
}

TEST(a_full_disk_passes_but_a_failed_fsync_is_final)
{
    struct tfs_error error;
    struct rig rig = start(1);
    struct tfs_block *block = NULL;
    uint64_t id = tfs_block_place(create(&rig, 5000, 1))->id;
    faulty_disk_plan(rig.disk, (struct faulty_plan){FAULTY_GROW, 1, ENOSPC, true});
    REFUSED(try_create(&rig, 5000, 2, &block, &error), ENOSPC, "1.data");
    REFUSED(tfs_blocks_sync(rig.blocks, &error), ENOSPC, "1.metadata");
    faulty_disk_plan(rig.disk, (struct faulty_plan){0});
    uint64_t later = create_synced(&rig, 5000, 3);

    create(&rig, 10, 4);
    faulty_disk_plan(rig.disk, (struct faulty_plan){FAULTY_SYNC, 1, EIO, false});
    REFUSED(tfs_blocks_sync(rig.blocks, &error), EIO, "cannot sync");
    REFUSED(tfs_blocks_sync(rig.blocks, &error), EIO, "cannot sync");
    close_store(&rig);
    faulty_disk_crash(rig.disk);
    open_store(&rig);
    expect(&rig, id, 5000, 1);
    expect(&rig, later, 5000, 3);
    finish(&rig);
}

TEST(many_containers_need_few_descriptors)
{
    enum {
        COUNT = 100
    };
    struct rig rig = start(1);
    struct tfs_block *blocks[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        blocks[i] = create(&rig, 10, i);
        assert_int_equal(tfs_block_place(blocks[i])->container, i + 1);
        rig.blocks->active->created_count = TFS_CONTAINER_BLOCKS;
    }
    for (size_t i = 0; i < COUNT; i++)
        expect(&rig, tfs_block_place(blocks[i])->id, 10, i);
    assert_in_range(faulty_disk_counts(rig.disk).open_files, 1, 32);
    finish(&rig);
}

/* Blocks that a manifest would name: synced, and not yet released. */
struct named {
    struct tfs_block *block;
    uint64_t id, pattern;
    size_t size;
};

static int replace_named(struct rig *rig, struct named *named, uint64_t *seed, uint64_t *last_id)
{
    struct tfs_error error;
    struct named next = {.pattern = unit_below(seed, 251), .size = unit_below(seed, 6000)};
    tfs_block_release(named->block);
    *named = (struct named){0};
    if (unit_below(seed, 3) == 0)
        return tfs_blocks_collect(rig->blocks, &error);
    TFS_TRY(try_create(rig, next.size, next.pattern, &next.block, &error));
    next.id = tfs_block_place(next.block)->id;
    assert_true(next.id > *last_id);
    *last_id = next.id;
    if (unit_below(seed, 8) == 0)
        rig->blocks->active->created_count = TFS_CONTAINER_BLOCKS;
    int code = tfs_blocks_sync(rig->blocks, &error);
    if (code == 0)
        *named = next;
    else
        tfs_block_release(next.block);
    return code;
}

TEST(synced_blocks_survive_crashes_and_faults)
{
    for (uint64_t run = 1; run <= 20; run++) {
        uint64_t seed = run;
        uint64_t last_id = 0;
        struct rig rig = start(seed);
        struct named named[6] = {0};
        for (int life = 0; life < 20; life++) {
            tfs_blocks_reclaim(rig.blocks);
            struct faulty_plan once = {FAULTY_ANY, 1 + unit_below(&seed, 30), ENOSPC, false};
            faulty_disk_plan(rig.disk, once);
            for (int i = 0; i < 5; i++)
                replace_named(&rig, &named[unit_below(&seed, 6)], &seed, &last_id);
            faulty_disk_cut_power(rig.disk, 1 + unit_below(&seed, 40));
            while (replace_named(&rig, &named[unit_below(&seed, 6)], &seed, &last_id) == 0)
                continue;
            close_store(&rig);
            if (unit_below(&seed, 3) > 0)
                faulty_disk_crash(rig.disk);
            faulty_disk_plan(rig.disk, (struct faulty_plan){0});
            open_store(&rig);
            for (struct named *each = named; each < named + 6; each++)
                if (each->id != 0)
                    each->block = expect(&rig, each->id, each->size, each->pattern);
        }
        finish(&rig);
    }
}

static int churn(void *context, size_t index, struct tfs_error *error)
{
    struct rig *rig = context;
    struct tfs_block *block = NULL;
    char wanted[3000];
    char got[sizeof wanted];
    fill(wanted, sizeof wanted, index);
    TFS_TRY(try_create(rig, sizeof wanted, index, &block, error));
    TFS_TRY(index % 3 == 0 ? tfs_blocks_sync(rig->blocks, error) : 0);
    TFS_TRY(tfs_blocks_collect(rig->blocks, error));
    TFS_TRY(tfs_block_read(block, 0, got, sizeof got, error));
    tfs_block_release(block);
    return memcmp(got, wanted, sizeof got) == 0 ? 0 : tfs_fail(error, EIO, "wrong bytes");
}

TEST(collection_never_touches_a_block_of_another_thread)
{
    struct tfs_error error;
    struct rig rig = start(1);
    struct tfs_tasks *tasks = NULL;
    OK(tfs_tasks_create(&rig.world->env, 6, &tasks, &error));
    OK(tfs_tasks_for_each(tasks, 1500, 6, churn, &rig, &error));
    tfs_tasks_destroy(tasks);
    finish(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_lie_end_to_end_and_are_listed_in_their_final_state),
        cmocka_unit_test(tiny_dead_blocks_free_their_pages_and_then_their_container),
        cmocka_unit_test(start_up_reclaims_unrecorded_bytes_and_unfound_blocks),
        cmocka_unit_test(damaged_records_are_reported_and_their_data_is_kept),
        cmocka_unit_test(damaged_records_and_headers_are_written_again_from_memory),
        cmocka_unit_test(a_full_disk_passes_but_a_failed_fsync_is_final),
        cmocka_unit_test(many_containers_need_few_descriptors),
        cmocka_unit_test(synced_blocks_survive_crashes_and_faults),
        cmocka_unit_test(collection_never_touches_a_block_of_another_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
