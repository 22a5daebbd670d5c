#include "engine/bulk/sorter.h"
#include "base/monitor.h"
#include "column/key.h"
#include "engine/bulk/run_file.h"
#include "support/unit.h"

#include <fcntl.h>

enum {
    MAX_GROUPS = 8192
};

struct load {
    size_t rows;
    size_t piece_rows;
    size_t ordered_rows; /* how many come in order before the rest are random */
    uint64_t key_count;
    size_t long_every; /* every Nth value is longer than a chunk */
};

struct place {
    int64_t key;
    uint64_t line;
};

/* The consumer runs on workers, so it takes notes, and the test's thread judges them. */
struct trial {
    struct unit_world *world;
    struct load load;
    const struct tfs_schema *schema;
    struct tfs_sorter *sorter;
    int consumer_code;
    struct tfs_monitor monitor; /* guards the rest */
    size_t faults;
    size_t peak_bytes;
    uint32_t *group_of_line; /* one more than its number; 0 until it is consumed */
    struct {
        struct place first, last;
        size_t rows;
    } groups[MAX_GROUPS];
};

static int64_t key_of(const struct load *load, uint64_t line)
{
    if (line < load->ordered_rows)
        return (int64_t)(line * load->key_count / load->ordered_rows);
    return (int64_t)unit_below(&line, load->key_count);
}

static struct tfs_datum text_of(const struct load *load, uint64_t line)
{
    static const char filler[20000] = "the quick brown fox jumps over the lazy dog";
    if (line % 7 == 0)
        return (struct tfs_datum){{.wide = 0}, TFS_NULL};
    bool is_long = load->long_every != 0 && line % load->long_every == 0;
    return (struct tfs_datum){.value.bytes = {filler + line % 9, is_long ? 19000 : line % 30}};
}

static bool precedes(struct place a, struct place b)
{
    return a.key < b.key || (a.key == b.key && a.line < b.line);
}

static int take_notes(void *context, const struct tfs_sorted_group *group, struct tfs_error *error)
{
    struct trial *trial = context;
    if (trial->consumer_code != 0 || group->number >= MAX_GROUPS)
        return tfs_fail(error, trial->consumer_code, "the consumer refused");
    tfs_lock(&trial->monitor);
    size_t used_bytes = atomic_load(&trial->world->runtime->work.used_bytes);
    trial->peak_bytes = TFS_MAX(trial->peak_bytes, used_bytes);
    __auto_type notes = &trial->groups[group->number];
    trial->faults += notes->rows != 0 || group->rows == 0 || group->rows > TFS_GROUP_ROWS;
    for (; notes->rows < group->rows; notes->rows++) {
        const struct tfs_batch *batch = group->batches[group->refs[notes->rows].batch];
        size_t row = group->refs[notes->rows].row;
        struct place place = {batch->vectors[0].integers[row], batch->lines[row]};
        if (notes->rows == 0)
            notes->first = place;
        trial->faults += (notes->rows > 0 && !precedes(notes->last, place)) ||
                         trial->group_of_line[place.line] != 0 ||
                         place.key != key_of(&trial->load, place.line) ||
                         batch->operations[row] != TFS_INSERT + place.line % 5 ||
                         !tfs_datum_identical(TFS_STORE_BYTES, text_of(&trial->load, place.line),
                                              tfs_vector_get(&batch->vectors[1], row));
        trial->group_of_line[place.line] = (uint32_t)group->number + 1;
        notes->last = place;
    }
    tfs_unlock(&trial->monitor);
    return 0;
}

static struct trial *begin(struct load load, size_t memory_bytes, size_t threads)
{
    struct trial *trial = calloc(1, sizeof *trial);
    assert_non_null(trial);
    trial->world = unit_world_create(memory_bytes, threads);
    trial->load = load;
    trial->group_of_line = calloc(load.rows + 1, sizeof *trial->group_of_line);
    tfs_monitor_init(&trial->monitor, &trial->world->env);
    struct tfs_column columns[] = {
        {.name = "k", .type.kind = TFS_BIGINT, .default_value.state = TFS_NULL},
        {.name = "v", .type.kind = TFS_TEXT, .default_value.state = TFS_NULL}};
    struct tfs_error error;
    OK(tfs_schema_create(columns, 2, (uint32_t[]){0}, 1, (struct tfs_table_settings){0},
                         &trial->schema, &error));
    OK(tfs_sorter_create(trial->world->runtime, trial->schema, take_notes, trial, &trial->sorter,
                         &error));
    return trial;
}

static struct tfs_batch *make_piece(const struct trial *trial, size_t start, size_t rows)
{
    struct tfs_batch *batch;
    struct tfs_error error;
    OK(tfs_batch_create(trial->schema->columns, 2, rows,
                        TFS_WITH_OPERATIONS | TFS_WITH_LINES | TFS_WITH_KEYS, &batch, &error));
    batch->rows = rows;
    for (size_t row = 0; row < rows; row++) {
        uint64_t line = batch->lines[row] = start + row;
        batch->operations[row] = (uint8_t)(TFS_INSERT + line % 5);
        batch->vectors[0].integers[row] = key_of(&trial->load, line);
        tfs_vector_put(&batch->vectors[1], row, text_of(&trial->load, line));
    }
    OK(tfs_keys_encode(trial->schema, batch, &error));
    OK(tfs_batch_own_bytes(batch, 0, &error));
    return batch;
}

static int feed(struct trial *trial, struct tfs_error *error)
{
    struct load load = trial->load;
    for (size_t start = 0; start < load.rows; start += load.piece_rows) {
        size_t rows = TFS_MIN(load.piece_rows, load.rows - start);
        TFS_TRY(tfs_sorter_add(trial->sorter, make_piece(trial, start, rows), error));
    }
    return 0;
}

static int run(struct trial *trial, struct tfs_error *error)
{
    TFS_TRY(feed(trial, error));
    return tfs_sorter_finish(trial->sorter, error);
}

static void end(struct trial *trial)
{
    tfs_sorter_destroy(trial->sorter);
    assert_int_equal(atomic_load(&trial->world->runtime->work.used_bytes), 0);
    tfs_schema_release(trial->schema);
    unit_world_destroy(trial->world);
    free(trial->group_of_line);
    free(trial);
}

/* Runs the load, checks every promise of the header, and counts the ascending sequences. */
static size_t sequences_of(struct trial *trial)
{
    struct tfs_error error;
    OK(run(trial, &error));
    assert_int_equal(trial->faults, 0);
    uint32_t *latest_group = calloc(trial->load.key_count, sizeof *latest_group);
    assert_non_null(latest_group);
    for (size_t line = 0; line < trial->load.rows; line++) {
        uint32_t *latest = &latest_group[key_of(&trial->load, line)];
        assert_true(trial->group_of_line[line] >= TFS_MAX(*latest, 1));
        *latest = trial->group_of_line[line];
    }
    free(latest_group);
    size_t sequences = 0;
    struct place last = {INT64_MAX, 0};
    for (size_t i = 0; i < MAX_GROUPS; i++) {
        if (trial->groups[i].rows == 0)
            continue;
        sequences += !precedes(last, trial->groups[i].first);
        last = trial->groups[i].last;
    }
    return sequences;
}

static int refuse_open(struct tfs_env *env, const char *path, enum tfs_open_mode mode, int *handle)
{
    (void)env, (void)path, (void)mode, (void)handle;
    return EROFS;
}

static int refuse_write(struct tfs_env *env, int handle, uint64_t offset, const void *data,
                        size_t size)
{
    (void)env, (void)handle, (void)offset, (void)data, (void)size;
    return ENOSPC;
}

static int read_flipped(struct tfs_env *env, int handle, uint64_t offset, void *data, size_t size)
{
    int code = tfs_env_system().read(env, handle, offset, data, size);
    if (size > 500)
        ((char *)data)[size / 2] ^= 1;
    return code;
}

TEST(ordered_input_and_a_single_group_need_no_disk)
{
    static const struct load loads[] = {
        {60000, 500, 60000, 1000, 0}, {3000, 500, 0, 1000, 0}, {0, 1, 0, 1, 0}};
    for (size_t i = 0; i < TFS_COUNT(loads); i++) {
        struct trial *trial = begin(loads[i], 8 * TFS_MIB, 2);
        trial->world->env.open = refuse_open;
        assert_int_equal(sequences_of(trial), loads[i].rows > 0);
        end(trial);
    }
}

TEST(shuffled_input_leaves_as_one_sequence_within_the_budget)
{
    static const uint64_t key_counts[] = {2, 500, 1000000};
    for (size_t i = 0; i < TFS_COUNT(key_counts); i++) {
        struct trial *trial = begin((struct load){60000, 500, 0, key_counts[i], 0}, 8 * TFS_MIB, i);
        assert_int_equal(sequences_of(trial), 1);
        assert_true(trial->peak_bytes <= trial->world->runtime->work.limit_bytes);
        end(trial);
    }
}

TEST(disorder_after_an_ordered_start_makes_a_second_sequence)
{
    struct trial *trial = begin((struct load){60000, 500, 30000, 5000, 0}, 8 * TFS_MIB, 2);
    assert_int_equal(sequences_of(trial), 2);
    end(trial);
}

TEST(hundreds_of_runs_and_long_values_merge_within_the_budget)
{
    struct trial *trial = begin((struct load){100000, 50, 0, 40000, 101}, TFS_MIB, 2);
    assert_int_equal(sequences_of(trial), 1);
    assert_true(trial->peak_bytes <= trial->world->runtime->work.limit_bytes);
    end(trial);
}

TEST(load_finishes_in_little_memory_while_others_hold_the_budget)
{
    struct trial *trial = begin((struct load){60000, 100, 0, 40000, 0}, 8 * TFS_MIB, 2);
    struct tfs_budget *work = &trial->world->runtime->work;
    tfs_budget_take(work, work->limit_bytes);
    assert_int_equal(sequences_of(trial), 1);
    assert_true(trial->peak_bytes - work->limit_bytes < work->limit_bytes / 3);
    tfs_budget_release(work, work->limit_bytes);
    end(trial);
}

TEST(no_group_passes_the_row_limit)
{
    static const struct load loads[] = {{300000, 300000, 0, 300000, 0},
                                        {300000, 8000, 0, 300000, 0}};
    for (size_t i = 0; i < TFS_COUNT(loads); i++) {
        struct trial *trial = begin(loads[i], 512 * TFS_MIB, 2);
        assert_int_equal(sequences_of(trial), 1);
        assert_true(trial->groups[0].rows > TFS_GROUP_ROWS * 9 / 10);
        end(trial);
    }
}

TEST(failures_are_reported_and_repeated)
{
    static const struct {
        int code;
        const char *words;
    } cases[] = {
        {EEXIST, "consumer refused"}, {EROFS, "Read-only"}, {ENOSPC, "No space"}, {EIO, "damaged"}};
    for (size_t i = 0; i < TFS_COUNT(cases); i++) {
        struct trial *trial = begin((struct load){30000, 500, 0, 30000, 0}, 8 * TFS_MIB, 2);
        struct tfs_env *env = &trial->world->env;
        int code = cases[i].code;
        trial->consumer_code = code == EEXIST ? code : 0;
        env->open = code == EROFS ? refuse_open : env->open;
        env->write = code == ENOSPC ? refuse_write : env->write;
        env->read = code == EIO ? read_flipped : env->read;
        struct tfs_error error;
        REFUSED(run(trial, &error), code, cases[i].words);
        REFUSED(tfs_sorter_add(trial->sorter, make_piece(trial, 0, 1), &error), code,
                cases[i].words);
        REFUSED(tfs_sorter_finish(trial->sorter, &error), code, cases[i].words);
        end(trial);
    }
}

TEST(abandoned_load_gives_back_its_budget)
{
    struct trial *trial = begin((struct load){30000, 500, 0, 30000, 0}, 8 * TFS_MIB, 2);
    struct tfs_error error;
    OK(feed(trial, &error));
    assert_true(atomic_load(&trial->world->runtime->work.used_bytes) > 0);
    end(trial);
}

static int scratch_handle;

static int note_open(struct tfs_env *env, const char *path, enum tfs_open_mode mode, int *handle)
{
    int code = tfs_env_system().open(env, path, mode, handle);
    scratch_handle = *handle;
    return code;
}

TEST(scratch_file_of_any_size_is_closed_by_the_end_of_the_runtime)
{
    for (uint64_t size = 1; size <= 1024 * TFS_MIB; size *= 1024) {
        struct unit_world *world = unit_world_create(8 * TFS_MIB, 2);
        struct tfs_run_file spool = {.runtime = world->runtime, .size = size};
        struct tfs_error error;
        world->env.open = note_open;
        OK(tfs_run_file_open(&spool, &error));
        assert_true(fcntl(scratch_handle, F_GETFD) >= 0);
        tfs_run_file_close(&spool);
        unit_world_destroy(world);
        assert_true(fcntl(scratch_handle, F_GETFD) < 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordered_input_and_a_single_group_need_no_disk),
        cmocka_unit_test(shuffled_input_leaves_as_one_sequence_within_the_budget),
        cmocka_unit_test(disorder_after_an_ordered_start_makes_a_second_sequence),
        cmocka_unit_test(hundreds_of_runs_and_long_values_merge_within_the_budget),
        cmocka_unit_test(load_finishes_in_little_memory_while_others_hold_the_budget),
        cmocka_unit_test(no_group_passes_the_row_limit),
        cmocka_unit_test(failures_are_reported_and_repeated),
        cmocka_unit_test(abandoned_load_gives_back_its_budget),
        cmocka_unit_test(scratch_file_of_any_size_is_closed_by_the_end_of_the_runtime),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
