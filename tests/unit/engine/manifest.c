#include "engine/tablet/manifest.h"

#include "engine/tablet/dump.h"
#include "format/sql/sql.h"
#include "support/faulty_disk.h"
#include "support/unit.h"

enum {
    TABLET_ID = 7,
    TABLE_ID = 3,
    FIRST_VERSION = 1000
};

/* Entry `index` upserts the row (1, index), and is flushed. */
static void write_and_flush(struct tfs_tablet *tablet, uint64_t index)
{
    struct tfs_error error;
    const struct tfs_schema *schema = tfs_tablet_schema(tablet);
    struct tfs_batch *rows;
    OK(tfs_batch_create(schema->columns, 2, 1, TFS_WITH_OPERATIONS | TFS_WITH_LINES, &rows,
                        &error));
    rows->rows = rows->lines[0] = 1;
    rows->operations[0] = TFS_UPSERT;
    rows->vectors[0].integers[0] = 1;
    rows->vectors[1].integers[0] = (int64_t)index;
    struct tfs_command command = {TFS_COMMAND_WRITE, {index, 1}, .epoch = 1, .schema_version = 1};
    struct tfs_buffer entry = {0};
    struct tfs_verdict verdict;
    tfs_command_encode(&entry, &command, rows);
    OK(tfs_tablet_apply(tablet, index, tfs_slice_of("stamp"), tfs_buffer_slice(&entry), &verdict,
                        &error));
    OK(tfs_tablet_flush(tablet, true, &error));
    tfs_buffer_destroy(&entry);
    tfs_batch_destroy(rows);
    tfs_schema_release(schema);
}

/* That of a tablet with one rowset, which has a redo file. */
static struct tfs_buffer make_manifest(void)
{
    struct tfs_error error;
    struct unit_world *world = unit_world_create(16 * TFS_MIB, 0);
    faulty_disk_skip_syncs(&world->env);
    struct tfs_tablet_home home = {world->runtime, .directory = world->directory};
    const struct tfs_schema *schema;
    struct tfs_tablet *tablet;
    bool incomplete;
    OK(tfs_sql_parse(tfs_slice_of("CREATE TABLE (id int PRIMARY KEY, n int)"), &schema, &incomplete,
                     &error));
    OK(tfs_blocks_open(world->runtime, world->directory, &home.blocks, &error));
    OK(tfs_tablet_create(&home, TABLET_ID, &tablet, &error));
    struct tfs_tablet_origin origin = {TABLE_ID, schema, FIRST_VERSION, 1, .voters = {1}};
    OK(tfs_tablets_format(&tablet, &origin, 1, &error));
    write_and_flush(tablet, 1);
    write_and_flush(tablet, 2);

    struct tfs_path path;
    struct tfs_buffer file = {0};
    OK(tfs_tablet_manifest_path(tablet, &path, &error));
    OK(tfs_file_load(&world->env, path.text, &file, &error));
    tfs_tablet_destroy(tablet);
    tfs_blocks_destroy(home.blocks);
    tfs_schema_release(schema);
    unit_world_destroy(world);
    return file;
}

static int decode(const struct tfs_buffer *file, size_t size, struct tfs_error *error)
{
    struct tfs_manifest manifest;
    int code = tfs_manifest_decode((struct tfs_slice){file->data, size}, 0, &manifest, error);
    tfs_manifest_destroy(&manifest);
    return code;
}

TEST(manifest_holds_the_tablet_at_its_last_flush)
{
    struct tfs_error error;
    struct tfs_buffer file = make_manifest();
    struct tfs_manifest manifest;
    OK(tfs_manifest_decode(tfs_buffer_slice(&file), 0, &manifest, &error));
    assert_int_equal(manifest.tablet_id, TABLET_ID);
    assert_int_equal(manifest.origin.table_id, TABLE_ID);
    assert_int_equal(manifest.checkpoint.index, 2);
    assert_int_equal(manifest.checkpoint.version, FIRST_VERSION + 2);
    assert_int_equal(manifest.checkpoint.rows, 1);
    assert_int_equal(manifest.stores[TFS_ROW_STORE].count, 1);
    const struct tfs_stored_rowset *rowset = manifest.stores[TFS_ROW_STORE].items;
    assert_int_equal(rowset->born, FIRST_VERSION + 1);
    assert_int_equal(rowset->part_count, 5);
    assert_int_equal(rowset->parts[4].kind, TFS_PART_REDO);
    assert_int_equal(rowset->parts[4].deltas.max_version, FIRST_VERSION + 2);
    tfs_manifest_destroy(&manifest);
    tfs_buffer_destroy(&file);
}

TEST(every_flipped_bit_and_every_cut_is_refused)
{
    struct tfs_error error;
    struct tfs_buffer file = make_manifest();
    unsigned char *bytes = (unsigned char *)file.data;
    for (size_t at = 0; at < file.size; at++) {
        REFUSED(decode(&file, at, &error), EIO, "manifest");
        for (unsigned bit = 1; bit <= UINT8_MAX; bit *= 2) {
            bytes[at] ^= bit;
            REFUSED(decode(&file, file.size, &error), EIO, "manifest");
            bytes[at] ^= bit;
        }
    }
    OK(decode(&file, file.size, &error));
    tfs_buffer_destroy(&file);
}

TEST(unknown_version_or_section_is_refused_by_name)
{
    struct tfs_error error;
    struct tfs_buffer file = {0};
    struct tfs_format later = tfs_manifest_format;
    later.version = 99;
    tfs_header_put(&file, &later);
    REFUSED(decode(&file, file.size, &error), ENOTSUP, "manifest format version 99 is unknown");

    file.size = 0;
    tfs_header_put(&file, &tfs_manifest_format);
    size_t start = tfs_frame_begin(&file);
    tfs_buffer_put_u8(&file, 200);
    tfs_frame_end(&file, start);
    REFUSED(decode(&file, file.size, &error), ENOTSUP, "manifest section 200 is unknown");
    tfs_buffer_destroy(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(manifest_holds_the_tablet_at_its_last_flush),
        cmocka_unit_test(every_flipped_bit_and_every_cut_is_refused),
        cmocka_unit_test(unknown_version_or_section_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
