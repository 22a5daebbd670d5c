/* The list of commits. */
#include "column/key.h"
#include "engine/scan/scan.h"
#include "engine/tablet/state.h"

/* A commit's row is there from the beginning of time, and a reader stops at its own version by key.
 * So the store has no deltas. */
enum {
    ROW_VERSION = 1
};

static const struct tfs_column columns[] = {
    {.id = 1, .name = "version", .type.kind = TFS_BIGINT, .default_value.state = TFS_NULL},
    {.id = 2, .name = "operation", .type.kind = TFS_TEXT, .default_value.state = TFS_NULL},
    {.id = 3, .name = "rows", .type.kind = TFS_BIGINT, .default_value.state = TFS_NULL},
};

int tfs_commits_schema(const struct tfs_schema **out, struct tfs_error *error)
{
    const uint32_t key = 0;
    return tfs_schema_create(columns, TFS_COUNT(columns), &key, 1, (struct tfs_table_settings){0},
                             out, error);
}

void tfs_commits_key_after(const struct tfs_layout *commits, uint64_t version,
                           struct tfs_buffer *out)
{
    union tfs_value value = {.integer = (int64_t)(version + 1)};
    tfs_key_encode(commits->schema, &value, out);
}

int tfs_commits_add(const struct tfs_layout *commits, const struct tfs_command *command,
                    uint64_t version, struct tfs_error *error)
{
    const struct tfs_datum values[] = {
        {.value.integer = (int64_t)version},
        {.value.bytes = tfs_slice_of(tfs_command_operation_name(command))},
        {.value.integer = (int64_t)command->lines},
    };
    struct tfs_buffer row = {0};
    tfs_key_encode(commits->schema, &values[0].value, &row);
    size_t key_bytes = row.size;
    for (size_t i = 0; i < TFS_COUNT(columns); i++)
        tfs_cells_put(&row, &commits->schema->columns[i], columns[i].type, values[i]);
    int code = tfs_buffer_check(&row, error);
    if (code == 0)
        code =
            tfs_memstore_put(commits->rows[TFS_ACTIVE], (struct tfs_slice){row.data, key_bytes},
                             ROW_VERSION, TFS_CHANGE_INSERT,
                             (struct tfs_slice){row.data + key_bytes, row.size - key_bytes}, error);
    tfs_buffer_destroy(&row);
    return code;
}

int tfs_tablet_commits(struct tfs_tablet *tablet, uint64_t after, uint64_t until,
                       struct tfs_source **out, struct tfs_error *error)
{
    struct tfs_layout *commits = tfs_tablet_store(tablet, TFS_COMMIT_STORE);
    struct tfs_buffer bounds = {0};
    tfs_commits_key_after(commits, TFS_MIN(after, until), &bounds);
    size_t key_bytes = bounds.size;
    tfs_commits_key_after(commits, until, &bounds);
    int code = tfs_buffer_check(&bounds, error);
    if (code == 0) {
        struct tfs_scan_spec spec = {
            .version = ROW_VERSION,
            .range = {{bounds.data, key_bytes}, {bounds.data + key_bytes, key_bytes}},
            .column_count = TFS_COUNT(columns),
        };
        code = tfs_scan_open(commits, &spec, out, error);
    }
    tfs_buffer_destroy(&bounds);
    tfs_layout_release(commits);
    return code;
}
