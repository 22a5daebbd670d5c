/* Reading a table of any shape into the model's rows. */
#include "cluster/client/inspect.h"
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

static int scan_inspected(struct tfs_snapshot *snapshot, struct tfs_inspection *inspection,
                          struct rows *rows, struct tfs_error *error)
{
    const struct tfs_schema *schema = tfs_snapshot_table(snapshot)->schema;
    const struct tfs_tablet_description *tablet = tfs_inspection_tablet(inspection);
    struct whole_spec whole;
    shape_spec(schema, tfs_snapshot_version(snapshot), &whole);
    for (size_t i = 0; i <= tablet->rowset_count; i++) {
        if (i < tablet->rowset_count && !tablet->rowsets[i].visible)
            continue;
        uint64_t id = i < tablet->rowset_count ? tablet->rowsets[i].id : TFS_MEMROWSET_ID;
        struct tfs_source *source = NULL;
        TFS_TRY(tfs_inspection_scan(inspection, id, &whole.spec, &source, error));
        int code = shape_collect(&typed_shape, source, schema, rows, error);
        tfs_source_destroy(source);
        TFS_TRY(code);
    }
    return 0;
}

int shape_scan_rowsets(struct tfs_snapshot *snapshot, struct rows *rows, struct tfs_error *error)
{
    size_t count;
    const uint64_t *ids = tfs_snapshot_tablets(snapshot, &count);
    for (size_t i = 0; i < count; i++) {
        struct tfs_inspection *inspection = NULL;
        TFS_TRY(tfs_snapshot_inspect(snapshot, ids[i], &inspection, error));
        int code = scan_inspected(snapshot, inspection, rows, error);
        tfs_inspection_destroy(inspection);
        TFS_TRY(code);
    }
    return 0;
}
