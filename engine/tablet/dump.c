#include "engine/tablet/dump.h"

#include "column/key.h"
#include "column/text.h"
#include "engine/cfile/dump.h"
#include "engine/delta/file.h"
#include "engine/tablet/manifest.h"
#include "format/sql/sql.h"

#include <inttypes.h>

static void put_part(struct tfs_buffer *out, const struct tfs_stored_part *part)
{
    tfs_buffer_printf(out, "    %s: block %" PRIu64, tfs_part_name(part->kind), part->block_id);
    if (part->kind == TFS_PART_BASE)
        tfs_buffer_printf(out, ", column %" PRIu32, part->column_id);
    if (part->kind >= TFS_PART_UNDO)
        tfs_buffer_printf(out, ", changes %" PRIu64 ", versions %" PRIu64 " to %" PRIu64,
                          part->deltas.changes, part->deltas.min_version, part->deltas.max_version);
    tfs_buffer_put_u8(out, '\n');
}

static void put_rowsets(struct tfs_buffer *out, const struct tfs_schema *schema,
                        const struct tfs_stored_rowsets *rowsets)
{
    for (size_t i = 0; i < rowsets->count; i++) {
        const struct tfs_stored_rowset *rowset = &rowsets->items[i];
        tfs_buffer_printf(out,
                          "  rowset %" PRIu64 ": rows %" PRIu32 ", keys %s to %s, born %" PRIu64,
                          rowset->id, rowset->rows, tfs_key_text(schema, rowset->min_key).text,
                          tfs_key_text(schema, rowset->max_key).text, rowset->born);
        if (rowset->foreign_rows > 0)
            tfs_buffer_printf(out, ", foreign rows %" PRIu32, rowset->foreign_rows);
        if (rowset->retired != TFS_LATEST)
            tfs_buffer_printf(out, ", retired %" PRIu64, rowset->retired);
        tfs_buffer_put_u8(out, '\n');
        for (size_t part = 0; part < rowset->part_count; part++)
            put_part(out, &rowset->parts[part]);
    }
}

static void put_manifest(struct tfs_buffer *out, const struct tfs_manifest *manifest,
                         const struct tfs_schema *commits)
{
    tfs_buffer_printf(out,
                      "manifest version %" PRIu32 "\ntablet: %" PRIu64 "\ntable: %" PRIu64
                      "\nepoch: %" PRIu64 "\nflushed index: %" PRIu64 "\nversion: %" PRIu64
                      "\nrows: %" PRIu64 "\nhistory floor: %" PRIu64 "\n",
                      tfs_manifest_format.version, manifest->tablet_id, manifest->origin.table_id,
                      manifest->epoch, manifest->checkpoint.index, manifest->checkpoint.version,
                      manifest->checkpoint.rows, manifest->history.oldest);
    if (manifest->lower.size > 0)
        tfs_buffer_printf(out, "keys from: %s\n",
                          tfs_key_text(manifest->origin.schema, manifest->lower).text);
    if (manifest->split.key.size > 0)
        tfs_buffer_printf(out, "keys below: %s\n",
                          tfs_key_text(manifest->origin.schema, manifest->split.key).text);
    tfs_sql_print(out, "t", manifest->origin.schema);
    tfs_buffer_printf(out, "store of rows:\n");
    put_rowsets(out, manifest->origin.schema, &manifest->stores[TFS_ROW_STORE]);
    if (manifest->carried.size > 0)
        tfs_buffer_printf(out, "  carried rows: %zu bytes\n", manifest->carried.size);
    tfs_buffer_printf(out, "store of commits:\n");
    put_rowsets(out, commits, &manifest->stores[TFS_COMMIT_STORE]);
    for (size_t i = 0; i < manifest->stagings.count; i++) {
        const struct tfs_stored_staging *staging = &manifest->stagings.items[i];
        tfs_buffer_printf(out, "staged batch %" PRIu64 ":\n", staging->id.time_us);
        put_rowsets(out, manifest->origin.schema, &staging->groups);
    }
}

int tfs_manifest_dump(struct tfs_slice file, struct tfs_buffer *out, struct tfs_error *error)
{
    struct tfs_manifest manifest;
    const struct tfs_schema *commits = NULL;
    int code = tfs_manifest_decode(file, 0, &manifest, error);
    if (code == 0)
        code = tfs_commits_schema(&commits, error);
    if (code == 0)
        put_manifest(out, &manifest, commits);
    tfs_schema_release(commits);
    tfs_manifest_destroy(&manifest);
    return code != 0 ? code : tfs_buffer_check(out, error);
}

/* A file alone has no schema, so columns are shown by id, and values as they are stored. */
static void put_cells(struct tfs_buffer *out, struct tfs_slice cells)
{
    static const struct tfs_type types[] = {
        [TFS_STORE_INTEGER] = {.kind = TFS_BIGINT},
        [TFS_STORE_REAL] = {.kind = TFS_DOUBLE},
        [TFS_STORE_WIDE] = {.kind = TFS_DECIMAL, .precision = TFS_MAX_DECIMAL_DIGITS},
        [TFS_STORE_BYTES] = {.kind = TFS_BINARY},
    };
    struct tfs_cursor cursor = tfs_cursor_of(cells);
    struct tfs_cell cell;
    while (tfs_cells_next(&cursor, &cell)) {
        tfs_buffer_printf(out, "\tcolumn %" PRIu32 " = ", cell.column_id);
        if (cell.datum.state == TFS_SET)
            tfs_value_format(out, types[cell.storage], cell.datum.value);
        else
            tfs_buffer_printf(out, "NULL");
    }
}

static bool put_change(struct tfs_buffer *out, const struct tfs_vector *vectors, size_t count,
                       size_t row)
{
    struct tfs_column columns[TFS_DELTA_COLUMNS];
    tfs_delta_columns(columns, TFS_COMPRESSION_NONE);
    bool is_delta = count == TFS_DELTA_COLUMNS;
    for (size_t i = 0; is_delta && i < count; i++)
        is_delta = vectors[i].column_id == columns[i].id &&
                   tfs_type_equal(vectors[i].type, columns[i].type);
    if (!is_delta)
        return false;
    tfs_buffer_printf(out, "row %" PRId64 ", ", vectors[TFS_DELTA_ROW].integers[row]);
    int64_t version = vectors[TFS_DELTA_VERSION].integers[row];
    if (version == TFS_VERSION_OF_FILE)
        tfs_buffer_printf(out, "the file's version");
    else
        tfs_buffer_printf(out, "version %" PRId64, version);
    tfs_buffer_printf(out, ": %s",
                      tfs_change_name((enum tfs_change_kind)vectors[TFS_DELTA_KIND].integers[row]));
    put_cells(out, vectors[TFS_DELTA_CELLS].bytes[row]);
    tfs_buffer_put_u8(out, '\n');
    return true;
}

int tfs_part_dump(struct tfs_slice file, struct tfs_buffer *out, struct tfs_error *error)
{
    return tfs_cfile_dump(file, put_change, out, error);
}

void tfs_command_describe(struct tfs_buffer *out, struct tfs_slice command)
{
    struct tfs_command decoded;
    struct tfs_error error;
    if (tfs_command_decode(command, &decoded, &error) != 0)
        tfs_buffer_printf(out, "%s", error.message);
    else if (decoded.kind >= TFS_COMMAND_OUTCOME)
        tfs_buffer_printf(out, "%s: version %" PRIu64, tfs_command_kind_name(decoded.kind),
                          decoded.version);
    else
        tfs_buffer_printf(out, "%s: %s, rows %" PRIu64 ", version %" PRIu64,
                          tfs_command_kind_name(decoded.kind), tfs_command_operation_name(&decoded),
                          decoded.lines, decoded.version);
}
