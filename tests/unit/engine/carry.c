#include "engine/compact/carry.h"

#include "column/family.h"
#include "column/wide.h"
#include "support/unit.h"

#include <inttypes.h>

enum {
    QUIET_BYTES = 1000
};

struct trial {
    struct unit_world *world;
    struct tfs_layout *layout; /* with a frozen MemRowSet */
    struct tfs_carry carry;
};

/* An insert or an update stores its version as the row's only cell. */
static void put(struct tfs_memstore *store, const char *row, const char *column, uint64_t version,
                enum tfs_change_kind kind)
{
    static const struct tfs_column number = {.id = 1, .type = {.kind = TFS_BIGINT}};
    struct tfs_error error;
    struct tfs_buffer key = {0};
    struct tfs_buffer cells = {0};
    tfs_wide_put_row(&key, tfs_slice_of(row));
    tfs_wide_put_column(&key, tfs_slice_of(column));
    tfs_wide_put_timestamp(&key, 1);
    if (kind != TFS_CHANGE_DELETE)
        tfs_cells_put(&cells, &number, number.type,
                      (struct tfs_datum){.state = TFS_SET, .value.integer = (int64_t)version});
    OK(tfs_memstore_put(store, tfs_buffer_slice(&key), version, kind, tfs_buffer_slice(&cells),
                        &error));
    tfs_buffer_destroy(&key);
    tfs_buffer_destroy(&cells);
}

/* Each row is the first byte of its key, and its revisions, newest first. */
static void assert_holds(struct tfs_memstore *store, const char *expected)
{
    struct tfs_buffer text = {0};
    struct tfs_memcursor cursor = {.store = store};
    for (const struct tfs_memrow *row; (row = tfs_memcursor_next(&cursor)) != NULL;) {
        tfs_buffer_printf(&text, "%c:", row->key.data[0]);
        for (const struct tfs_revision *at = row->newest; at != NULL; at = at->older) {
            struct tfs_cursor cells = tfs_cursor_of(at->cells);
            struct tfs_cell cell;
            assert_int_equal(tfs_cells_next(&cells, &cell), tfs_revision_live(at));
            assert_true(!tfs_revision_live(at) || cell.datum.value.integer == (int64_t)at->version);
            assert_false(at->late);
            tfs_buffer_printf(&text, " %s %" PRIu64, tfs_change_name(at->kind), at->version);
        }
        tfs_buffer_printf(&text, "; ");
    }
    tfs_buffer_put_u8(&text, 0);
    assert_string_equal(text.data, expected);
    tfs_buffer_destroy(&text);
}

/* Rows a and b are quiet. Row b is deleted and put again during the flush. */
static struct trial begin(void)
{
    static const struct tfs_family families[] = {{.name = "busy", .keep.versions = 1},
                                                 {.name = "quiet", .keep.versions = 1}};
    struct tfs_error error;
    struct trial trial = {.world = unit_world_create(16 * TFS_MIB, 0)};
    const struct tfs_schema *schema = NULL;
    OK(tfs_schema_create_wide(families, TFS_COUNT(families), (struct tfs_table_settings){0},
                              &schema, &error));
    OK(tfs_layout_create(trial.world->runtime, schema, &trial.layout, &error));
    OK(tfs_layout_rotate(trial.layout, &error));
    struct tfs_memstore *frozen = trial.layout->rows[TFS_ACTIVE];
    put(frozen, "a", "quiet:q", 1, TFS_CHANGE_INSERT);
    put(frozen, "a", "quiet:q", 2, TFS_CHANGE_UPDATE);
    put(frozen, "b", "quiet:q", 3, TFS_CHANGE_INSERT);
    put(frozen, "c", "dropped:q", 4, TFS_CHANGE_INSERT);
    for (uint64_t version = 10; version < 100; version++)
        put(frozen, "d", "busy:q", version, version == 10 ? TFS_CHANGE_INSERT : TFS_CHANGE_UPDATE);
    OK(tfs_layout_rotate(trial.layout, &error));
    tfs_memstore_freeze(frozen);
    put(frozen, "a", "quiet:q", 100, TFS_CHANGE_UPDATE);
    put(frozen, "b", "quiet:q", 101, TFS_CHANGE_DELETE);
    put(trial.layout->rows[TFS_ACTIVE], "b", "quiet:q", 102, TFS_CHANGE_INSERT);
    put(trial.layout->rows[TFS_ACTIVE], "e", "busy:q", 103, TFS_CHANGE_INSERT);
    OK(tfs_carry_choose(frozen, schema, QUIET_BYTES, &trial.carry, &error));
    tfs_schema_release(schema);
    return trial;
}

static void end(struct trial *trial)
{
    tfs_buffer_destroy(&trial->carry.rows);
    tfs_layout_release(trial->layout);
    unit_world_destroy(trial->world);
}

TEST(manifest_gets_the_quiet_rows_as_they_were_at_the_freeze)
{
    struct tfs_error error;
    struct trial trial = begin();
    struct tfs_memstore *loaded = NULL;
    OK(tfs_memstore_create(trial.world->runtime, &loaded, &error));
    OK(tfs_carry_load(tfs_buffer_slice(&trial.carry.rows), loaded, &error));
    assert_holds(loaded, "a: update 2 insert 1; b: insert 3; ");
    tfs_memstore_release(loaded);
    end(&trial);
}

TEST(memory_keeps_their_later_changes_and_an_older_layout_gains_nothing)
{
    struct tfs_error error;
    struct trial trial = begin();
    struct tfs_layout *edited = NULL;
    OK(tfs_layout_copy(trial.layout, &edited, &error));
    OK(tfs_carry_publish(&trial.carry, edited, &error));
    assert_holds(edited->rows[TFS_ACTIVE], "a: update 100 update 2 insert 1; "
                                           "b: insert 102 delete 101 insert 3; e: insert 103; ");
    assert_holds(trial.layout->rows[TFS_ACTIVE], "b: insert 102; e: insert 103; ");
    tfs_layout_release(edited);
    end(&trial);
}

TEST(changes_that_no_flush_could_have_carried_are_refused)
{
    static const char *const damaged[] = {
        "\1a\1",                    /* cut short */
        "\1a\1\2\1\14",             /* an update of nothing */
        "\1a\1\7\1\14",             /* an unknown kind */
        "\1a\1\1\1\10",             /* a cell with no value */
        "\1b\1\1\1\14\1a\2\1\1\14", /* keys out of order */
    };
    struct tfs_error error;
    OK(tfs_carry_load(tfs_slice_of("\1a\1\1\1\14\1b\2\1\1\14"), NULL, &error));
    for (size_t i = 0; i < TFS_COUNT(damaged); i++)
        REFUSED(tfs_carry_load(tfs_slice_of(damaged[i]), NULL, &error), EIO, "manifest");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(manifest_gets_the_quiet_rows_as_they_were_at_the_freeze),
        cmocka_unit_test(memory_keeps_their_later_changes_and_an_older_layout_gains_nothing),
        cmocka_unit_test(changes_that_no_flush_could_have_carried_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
