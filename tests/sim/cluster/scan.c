/* Reading a table of any shape into the model's rows. */
#include "sim/cluster/shape.h"

void shape_spec(const struct tfs_schema *schema, uint64_t version, struct whole_spec *whole)
{
    for (size_t i = 0; i < schema->visible_count; i++)
        whole->ids[i] = schema->columns[i].id;
    whole->spec = (struct tfs_scan_spec){version, .column_ids = whole->ids,
                                         .column_count = schema->visible_count,
                                         .schema_version = schema->version};
}

int shape_collect(const struct shape *shape, struct tfs_source *source,
                  const struct tfs_schema *schema, struct rows *rows, struct tfs_error *error)
{
    for (const struct tfs_batch *batch;;) {
        TFS_TRY(source->next(source, &batch, error));
        if (batch == NULL)
            return 0;
        for (size_t at = 0; at < batch->rows; at++)
            shape->take_row(batch, at, schema, rows);
    }
}

int shape_scan(const struct shape *shape, struct tfs_snapshot *snapshot, struct rows *rows,
               struct tfs_error *error)
{
    const struct tfs_schema *schema = tfs_snapshot_table(snapshot)->schema;
    struct whole_spec whole;
    size_t count;
    const uint64_t *ids = tfs_snapshot_tablets(snapshot, &count);
    shape_spec(schema, tfs_snapshot_version(snapshot), &whole);
    for (size_t i = 0; i < count; i++) {
        struct tfs_source *source = NULL;
        TFS_TRY(tfs_snapshot_scan(snapshot, ids[i], &whole.spec, &source, error));
        int code = shape_collect(shape, source, schema, rows, error);
        tfs_source_destroy(source);
        TFS_TRY(code);
    }
    return 0;
}
