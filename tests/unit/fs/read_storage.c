#include "fs/read/storage.h"
#include "unit/fs/support/reading.h"

#include <inttypes.h>
#include <stdio.h>

/* A table with one rowset that has a change in its DeltaMem, and a row in the MemRowSet. */
struct stored {
    struct reading reading;
    struct tfs_storage_place place;
};

static struct stored store_rows(void)
{
    struct tfs_error error;
    struct reading reading =
        reading_start("CREATE TABLE (id int PRIMARY KEY, \"a,b\" text)", 256 * TFS_MIB, 2);
    reading_write(&reading, TFS_INSERT, "1,x\n2,y\n");
    reading_upkeep(&reading, TFS_UPKEEP_FLUSH);
    reading_write(&reading, TFS_UPSERT, "2,changed\n3,new\n");

    struct tfs_storage_place place = {reading.table, .tablet_id = reading.table->tablet_ids[0]};
    struct tfs_snapshot *snapshot;
    struct tfs_inspection *inspection;
    OK(tfs_client_snapshot(reading.client, reading.table, TFS_LATEST, 0, &snapshot, &error));
    OK(tfs_snapshot_inspect(snapshot, place.tablet_id, &inspection, &error));
    assert_int_equal(tfs_inspection_tablet(inspection)->rowset_count, 1);
    place.rowset_id = tfs_inspection_tablet(inspection)->rowsets[0].id;
    tfs_inspection_destroy(inspection);
    tfs_snapshot_destroy(snapshot);
    return (struct stored){reading, place};
}

static struct tfs_content *open_file(struct stored *stored, tfs_storage_opener *opener)
{
    struct tfs_error error;
    struct tfs_content *content;
    OK(opener(stored->reading.client, &stored->place, &content, &error));
    return content;
}

static void expect_words(struct stored *stored, tfs_storage_opener *opener, const char *words)
{
    char *text = reading_take(open_file(stored, opener));
    if (strstr(text, words) == NULL)
        fail_msg("\"%s\" lacks \"%s\"", text, words);
    free(text);
}

TEST(rowset_and_memrowset_files_share_the_rows)
{
    struct stored stored = store_rows();
    struct tfs_selection selection = {.version = TFS_LATEST,
                                      .tablet_id = stored.place.tablet_id,
                                      .one_rowset = true,
                                      .rowset_id = stored.place.rowset_id};
    struct tfs_content *rowset = reading_open(&stored.reading, selection);
    selection.rowset_id = TFS_MEMROWSET_ID;
    struct tfs_content *memory = reading_open(&stored.reading, selection);
    reading_upkeep(&stored.reading, TFS_UPKEEP_COMPACT);
    reading_expect(rowset, "id,\"a,b\"\n1,x\n2,changed\n");
    reading_expect(memory, "id,\"a,b\"\n3,new\n");
    reading_stop(&stored.reading);
}

TEST(text_files_show_the_tablet)
{
    struct stored stored = store_rows();
    expect_words(&stored, tfs_open_tablet_metadata, "\nkey range: [unbounded, unbounded)\n");
    expect_words(&stored, tfs_open_tablet_metadata, "\nrowsets: 1\n");
    expect_words(&stored, tfs_open_wal, "index,term,kind,version,bytes\n");
    expect_words(&stored, tfs_open_deltamem, ",update,\"a,b\",changed\n");
    reading_stop(&stored.reading);
}

static uint64_t next_number(char **text)
{
    return strtoull(strsep(text, ","), NULL, 10);
}

/* Checks the part against the range of a container that its line in rowset.metadata names. */
static void expect_part(struct stored *stored, const char *line_start)
{
    char *metadata = reading_take(open_file(stored, tfs_open_rowset_metadata));
    char *fields = strstr(metadata, line_start);
    assert_non_null(fields);
    fields += strlen(line_start);
    stored->place.server_id = next_number(&fields);
    stored->place.container = next_number(&fields);
    uint64_t offset = next_number(&fields);
    uint64_t length = next_number(&fields);

    struct tfs_content *part = open_file(stored, tfs_open_part);
    assert_int_equal(part->size, length);
    char *bytes = reading_take(part);
    char *container = reading_take(open_file(stored, tfs_open_container_data));
    assert_memory_equal(bytes, container + offset, length);
    char record[64];
    snprintf(record, sizeof record, ",live,%" PRIu64 ",%" PRIu64 ",", offset, length);
    expect_words(stored, tfs_open_container_metadata, record);
    free(container);
    free(bytes);
    free(metadata);
}

TEST(cfile_is_the_range_of_the_container_that_the_metadata_names)
{
    struct stored stored = store_rows();
    stored.place.part = TFS_PART_BLOOM;
    expect_part(&stored, "\nbloom,,");
    stored.place.part = TFS_PART_INDEX;
    expect_part(&stored, "\nadhoc_index,,");
    stored.place.part = TFS_PART_BASE;
    stored.place.part_id = 2;
    expect_part(&stored, "\nbase,\"a,b\",");
    reading_stop(&stored.reading);
}

TEST(id_that_names_nothing_is_refused)
{
    struct tfs_error error;
    struct stored stored = store_rows();
    struct tfs_client *client = stored.reading.client;
    struct tfs_content *content;
    stored.place.part_id = 99;
    REFUSED(tfs_open_part(client, &stored.place, &content, &error), ENOENT, "no such base file");
    stored.place.rowset_id = 99;
    REFUSED(tfs_open_rowset_metadata(client, &stored.place, &content, &error), ENOENT,
            "no rowset 99");
    assert_int_equal(tfs_open_deltamem(client, &stored.place, &content, &error), ENOENT);
    stored.place.tablet_id = 99;
    assert_int_equal(tfs_open_wal(client, &stored.place, &content, &error), ENOENT);
    reading_stop(&stored.reading);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rowset_and_memrowset_files_share_the_rows),
        cmocka_unit_test(text_files_show_the_tablet),
        cmocka_unit_test(cfile_is_the_range_of_the_container_that_the_metadata_names),
        cmocka_unit_test(id_that_names_nothing_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
