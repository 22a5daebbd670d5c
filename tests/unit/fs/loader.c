#include "fs/write/loader.h"
#include "cluster/client/snapshot.h"
#include "cluster/node/node.h"
#include "format/print/printer.h"
#include "format/sql/sql.h"
#include "support/unit.h"

#include <stdio.h>

#define BOM "\xEF\xBB\xBF"
#define SALES "CREATE TABLE (id int PRIMARY KEY, name text DEFAULT 'none', price decimal(10,2))"
#define CHANGES ((enum tfs_operation)0)

/* A node with one table, and the loader that is writing to it. */
struct rig {
    struct unit_world *world;
    struct tfs_node *node;
    struct tfs_client *client;
    const struct tfs_table *table;
    struct tfs_loader *loader;
    uint64_t seed; /* of where writes are cut; with 0 they are not */
};

static struct rig open_rig(const char *statement)
{
    struct tfs_error error;
    struct rig rig = {.world = unit_world_create(256 * TFS_MIB, 2)};
    struct tfs_node_options options = {.directory = rig.world->directory,
                                       .flush_bytes = 32 * TFS_MIB};
    const struct tfs_table *bare;
    const struct tfs_schema *schema;
    bool incomplete;
    OK(tfs_node_open(rig.world->runtime, &options, &rig.node, &error));
    OK(tfs_client_create(rig.node, &rig.client, &error));
    OK(tfs_client_make(rig.client, "t", (struct tfs_ownership){.mode = 0755}, &bare, &error));
    OK(tfs_sql_parse(tfs_slice_of(statement), &schema, &incomplete, &error));
    OK(tfs_client_alter(rig.client, bare, schema, false, &error));
    OK(tfs_client_find(rig.client, "t", &rig.table, &error));
    tfs_schema_release(schema);
    tfs_table_release(bare);
    return rig;
}

static void close_rig(struct rig *rig)
{
    tfs_loader_destroy(rig->loader);
    tfs_table_release(rig->table);
    tfs_client_destroy(rig->client);
    tfs_node_destroy(rig->node);
    assert_int_equal(rig->world->runtime->work.used_bytes, 0);
    unit_world_destroy(rig->world);
}

static void open_file(struct rig *rig, enum tfs_operation operation)
{
    struct tfs_error error;
    tfs_loader_destroy(rig->loader);
    OK(tfs_loader_create(rig->client, rig->table,
                         (struct tfs_loader_options){.operation = operation}, &rig->loader,
                         &error));
}

/* Writes one batch to the open file. A refused write must be repeated by the commit. */
static int write_batch(struct rig *rig, const char *text, struct tfs_error *error)
{
    size_t largest = strlen(text) / 8 + 1;
    for (size_t left = strlen(text), size; left > 0; left -= size, text += size) {
        size = rig->seed == 0 ? left : 1 + unit_below(&rig->seed, TFS_MIN(left, largest));
        struct tfs_error ignored;
        tfs_loader_write(rig->loader, (struct tfs_slice){text, size}, &ignored);
    }
    uint64_t version;
    return tfs_loader_commit(rig->loader, &version, error);
}

static int load(struct rig *rig, enum tfs_operation operation, const char *text,
                struct tfs_error *error)
{
    open_file(rig, operation);
    return write_batch(rig, text, error);
}

static int replace(struct rig *rig, const char *text, struct tfs_error *error)
{
    open_file(rig, TFS_INSERT);
    tfs_loader_set_next(rig->loader, (struct tfs_write_options){.replace = true});
    return write_batch(rig, text, error);
}

/* Of the first three columns, or as many as are visible. */
static void expect_rows(struct rig *rig, const char *expected)
{
    struct tfs_error error;
    struct tfs_snapshot *snapshot;
    struct tfs_source *source;
    struct tfs_printer *writer;
    struct tfs_buffer text = {0};
    size_t count = TFS_MIN(rig->table->schema->visible_count, 3);
    OK(tfs_client_snapshot(rig->client, rig->table, TFS_LATEST, 0, &snapshot, &error));
    struct tfs_scan_spec spec = {.version = tfs_snapshot_version(snapshot),
                                 .column_ids = (uint32_t[]){1, 2, 3},
                                 .column_count = count};
    OK(tfs_snapshot_scan(snapshot, rig->table->tablet_ids[0], &spec, &source, &error));
    OK(tfs_printer_create(&tfs_rfc_4180, (const char *[]){"?", "?", "?"}, count, false, &writer,
                          &error));
    for (;;) {
        const struct tfs_batch *batch;
        OK(source->next(source, &batch, &error));
        if (batch == NULL)
            break;
        OK(tfs_print_rows(writer, batch, 0, batch->rows, &text, &error));
    }
    tfs_buffer_put_u8(&text, 0);
    assert_string_equal(text.data, expected);
    tfs_buffer_destroy(&text);
    tfs_printer_destroy(writer);
    tfs_source_destroy(source);
    tfs_snapshot_destroy(snapshot);
}

TEST(fields_match_by_name_or_by_position)
{
    struct tfs_error error;
    struct rig rig = open_rig(SALES);
    rig.seed = 1;
    OK(load(&rig, TFS_INSERT, "1,a,1", &error));
    OK(load(&rig, TFS_INSERT, BOM "\r\n \r\n,,\r\n\"PRICE\" , Id,name\r\n2,2,\r\n", &error));
    OK(load(&rig, TFS_INSERT, BOM "id\n3\n" BOM "id\n4\n", &error));
    OK(load(&rig, TFS_INSERT, "5,name,5\n", &error));
    OK(load(&rig, TFS_UPDATE, "id,price\n1,9\n", &error));
    expect_rows(&rig, "1,a,9.00\n2,,2.00\n3,none,\n4,none,\n5,name,5.00\n");
    close_rig(&rig);
}

TEST(a_bad_header_is_refused_and_its_lines_are_not_matched_by_position)
{
    struct tfs_error error;
    struct rig rig = open_rig(SALES);
    REFUSED(load(&rig, TFS_INSERT, "id,ID\n", &error), EINVAL, "repeats the column \"ID\"");
    REFUSED(load(&rig, TFS_INSERT, "id,name,\n1,a,1\n", &error), EINVAL, "line 2, field 3");
    REFUSED(load(&rig, TFS_INSERT, "_op,id\n", &error), EINVAL, "changes.csv");
    REFUSED(load(&rig, CHANGES, "id,name\n", &error), EINVAL, "needs _op");
    REFUSED(load(&rig, TFS_INSERT, "\nid,name,prize\n", &error), EINVAL,
            "line 2: unknown column \"prize\"; the nearest is \"price\"");
    REFUSED(write_batch(&rig, "1,a,1\n", &error), EINVAL, "prize");
    OK(write_batch(&rig, "id\n2\n", &error));
    expect_rows(&rig, "2,none,\n");
    close_rig(&rig);
}

TEST(a_header_holds_for_later_batches_and_for_siblings)
{
    struct tfs_error error;
    struct rig rig = open_rig(SALES);
    OK(load(&rig, TFS_INSERT, "name,id\n", &error));
    OK(write_batch(&rig, "a,1\n", &error));
    REFUSED(write_batch(&rig, "b,2\nc,x\n", &error), EINVAL, "line 2, column id");
    OK(write_batch(&rig, "name,id\nd,4\n", &error));

    struct tfs_loader *first = rig.loader;
    rig.loader = NULL;
    open_file(&rig, TFS_INSERT);
    OK(tfs_loader_inherit(rig.loader, first, &error));
    tfs_loader_destroy(first);
    OK(write_batch(&rig, "e,5\n", &error));
    expect_rows(&rig, "1,a,\n4,d,\n5,e,\n");
    close_rig(&rig);
}

TEST(deletes_need_only_the_key_and_changes_apply_in_order)
{
    struct tfs_error error;
    struct rig rig = open_rig(SALES);
    OK(load(&rig, TFS_INSERT, "id\n1\n2\n3\n4\n5\n", &error));
    OK(load(&rig, TFS_DELETE, "1\n", &error));
    OK(load(&rig, TFS_DELETE, "2,x,junk\n", &error));
    OK(load(&rig, TFS_DELETE, "why,when,who,id\na,b,c,3\n", &error));
    OK(load(&rig, CHANGES, "id,_op,price\n4,delete,junk\n6,insert,1\n6,update,2\n", &error));
    OK(load(&rig, CHANGES, "upsert,7,g,7\n", &error));
    expect_rows(&rig, "5,none,\n6,none,2.00\n7,g,7.00\n");
    close_rig(&rig);
}

TEST(a_row_id_is_taken_only_when_named)
{
    struct tfs_error error;
    struct rig rig = open_rig("CREATE TABLE (n int)");
    OK(load(&rig, TFS_INSERT, "_row,n\n2,20\n1,10\n3,30\n", &error));
    REFUSED(load(&rig, TFS_DELETE, "1\n", &error), EINVAL, "line 1");
    OK(load(&rig, TFS_DELETE, "_row\n3\n", &error));
    expect_rows(&rig, "10\n20\n");
    close_rig(&rig);
}

TEST(a_replace_needs_a_header_and_a_header_alone_empties_the_table)
{
    struct tfs_error error;
    struct rig rig = open_rig(SALES);
    OK(load(&rig, TFS_INSERT, "1,a,1\n", &error));
    REFUSED(replace(&rig, "2,b,2\n", &error), EINVAL, "needs a header");
    REFUSED(replace(&rig, "\n", &error), EINVAL, "needs a header");
    OK(replace(&rig, "", &error));
    expect_rows(&rig, "1,a,1.00\n");
    OK(replace(&rig, "id\n3\n", &error));
    OK(write_batch(&rig, "4\n", &error));
    expect_rows(&rig, "3,none,\n4,none,\n");
    OK(replace(&rig, "id", &error));
    expect_rows(&rig, "");
    close_rig(&rig);
}

TEST(a_small_write_is_refused_at_once_and_so_is_the_rest_of_its_batch)
{
    struct tfs_error error;
    struct rig rig = open_rig(SALES);
    uint64_t version;
    OK(load(&rig, TFS_INSERT, "1,a,1\n", &error));
    OK(tfs_loader_write(rig.loader, tfs_slice_of("2,b,2\n3,c,"), &error));
    REFUSED(tfs_loader_write(rig.loader, tfs_slice_of("x\n"), &error), EINVAL,
            "line 2, column price");
    REFUSED(tfs_loader_write(rig.loader, tfs_slice_of("4,d,4\n"), &error), EINVAL, "line 2");
    REFUSED(tfs_loader_commit(rig.loader, &version, &error), EINVAL, "line 2");
    REFUSED(tfs_loader_write(rig.loader, tfs_slice_of("1,a,1\n5,e,x\n"), &error), EEXIST, "line 1");
    tfs_loader_discard(rig.loader);
    OK(tfs_loader_write(rig.loader, tfs_slice_of("6,f,6\n"), &error));
    tfs_loader_discard(rig.loader);
    REFUSED(write_batch(&rig, ",g,7\n8,h,x\n", &error), EINVAL, "line 1");
    expect_rows(&rig, "1,a,1.00\n");
    close_rig(&rig);
}

/* Each row takes two lines. The price of rows `bad` and later is no number. */
static struct tfs_buffer bulk_text(int rows, int bad)
{
    struct tfs_buffer text = {0};
    for (int row = 0; row < rows; row++)
        tfs_buffer_printf(&text, "%d,\"a \"\"long\"\" name,\r\nnumber %d\",%d.50%s\n", row, row,
                          row, row >= bad ? "x" : "");
    return text;
}

TEST(a_large_batch_loads_whole_or_names_its_earliest_bad_line)
{
    struct tfs_error error;
    struct rig rig = open_rig(SALES);
    struct tfs_buffer good = bulk_text(150000, 150000);
    struct tfs_buffer bad = bulk_text(150000, 120000);
    tfs_buffer_printf(&bad, "\"never closed");
    for (uint64_t seed = 0; seed < 3; seed++) {
        rig.seed = seed;
        REFUSED(load(&rig, TFS_INSERT, bad.data, &error), EINVAL, "line 240001, column price");
    }
    OK(tfs_loader_write(rig.loader, tfs_buffer_slice(&good), &error));
    tfs_loader_discard(rig.loader);
    expect_rows(&rig, "");

    /* A small write, and then enough to make the batch a large one. */
    OK(tfs_loader_write(rig.loader, (struct tfs_slice){good.data, 1000}, &error));
    OK(write_batch(&rig, good.data + 1000, &error));
    expect_rows(&rig, good.data);
    tfs_buffer_destroy(&good);
    tfs_buffer_destroy(&bad);
    close_rig(&rig);
}

TEST(columns_that_the_header_leaves_out_do_not_multiply_memory)
{
    struct tfs_error error;
    struct tfs_buffer statement = {0};
    struct tfs_buffer text = {0};
    tfs_buffer_printf(&statement, "CREATE TABLE (id int PRIMARY KEY");
    for (int i = 1; i < TFS_MAX_COLUMNS; i++)
        tfs_buffer_printf(&statement, ", c%d text", i);
    tfs_buffer_printf(&statement, ")");
    struct rig rig = open_rig(statement.data);

    /* As one piece, these rows would take 17 GB, and line 2 would be refused only at the commit. */
    tfs_buffer_printf(&text, "id\nx\n");
    for (int row = 0; row < 500000; row++)
        tfs_buffer_put(&text, "1\n", 2);
    open_file(&rig, TFS_UPSERT);
    REFUSED(tfs_loader_write(rig.loader, tfs_buffer_slice(&text), &error), EINVAL, "line 2");
    tfs_buffer_destroy(&statement);
    tfs_buffer_destroy(&text);
    close_rig(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_match_by_name_or_by_position),
        cmocka_unit_test(a_bad_header_is_refused_and_its_lines_are_not_matched_by_position),
        cmocka_unit_test(a_header_holds_for_later_batches_and_for_siblings),
        cmocka_unit_test(deletes_need_only_the_key_and_changes_apply_in_order),
        cmocka_unit_test(a_row_id_is_taken_only_when_named),
        cmocka_unit_test(a_replace_needs_a_header_and_a_header_alone_empties_the_table),
        cmocka_unit_test(a_small_write_is_refused_at_once_and_so_is_the_rest_of_its_batch),
        cmocka_unit_test(a_large_batch_loads_whole_or_names_its_earliest_bad_line),
        cmocka_unit_test(columns_that_the_header_leaves_out_do_not_multiply_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
