#include "engine/bulk/stretch.h"

#include "engine/bulk/lines.h"
#include "engine/rowset/builders.h"
#include "engine/wide/edit.h"

#include <stdlib.h>

struct amendment {
    const struct tfs_rowset *rowset;
    struct tfs_delta_writer redo;
};

struct stretch {
    const struct tfs_resolving *terms;
    struct tfs_resolution *resolution;
    struct tfs_lines lines;
    struct tfs_edit edit;
    struct tfs_builders builders;
    TFS_LIST(struct amendment) amendments; /* of the rowsets that the keys have not yet passed */
    struct tfs_buffer key;
};

/* With an empty key, all of them. */
static int end_passed_amendments(struct stretch *stretch, struct tfs_slice key,
                                 struct tfs_error *error)
{
    for (size_t i = stretch->amendments.count; i-- > 0;) {
        struct amendment *amendment = &stretch->amendments.items[i];
        if (key.size > 0 && tfs_slice_compare(amendment->rowset->max_key, key) >= 0)
            continue;
        TFS_TRY(tfs_delta_writer_amend(&amendment->redo, amendment->rowset,
                                       &stretch->resolution->amended, error));
        tfs_delta_writer_close(&amendment->redo);
        *amendment = stretch->amendments.items[--stretch->amendments.count];
    }
    return 0;
}

static int amend(struct stretch *stretch, const struct tfs_rowset *rowset,
                 const struct tfs_change *change, struct tfs_error *error)
{
    for (size_t i = 0; i < stretch->amendments.count; i++) {
        if (stretch->amendments.items[i].rowset == rowset)
            return tfs_delta_write(&stretch->amendments.items[i].redo, change, error);
    }
    TFS_TRY(end_passed_amendments(stretch, tfs_buffer_slice(&stretch->key), error));
    struct amendment amendment = {
        .rowset = rowset,
        .redo = {.site = stretch->terms->site,
                 .rowset_id = rowset->id,
                 .kind = TFS_PART_REDO,
                 .compression = tfs_delta_compression(stretch->terms->layout->schema)},
    };
    TFS_TRY(TFS_PUSH(&stretch->amendments, amendment, error));
    return tfs_delta_write(&stretch->amendments.items[stretch->amendments.count - 1].redo, change,
                           error);
}

static int begin_key(struct stretch *stretch, struct tfs_slice key, struct tfs_error *error)
{
    stretch->key.size = 0;
    tfs_buffer_put(&stretch->key, key.data, key.size);
    TFS_TRY(tfs_buffer_check(&stretch->key, error));
    return tfs_edit_begin(&stretch->edit, tfs_buffer_slice(&stretch->key), error);
}

static int end_key(struct stretch *stretch, struct tfs_error *error)
{
    struct tfs_slice key = tfs_buffer_slice(&stretch->key);
    struct tfs_edit *edit = &stretch->edit;
    struct tfs_change change = {.row = edit->before.row, .version = TFS_VERSION_OF_FILE};
    TFS_TRY(tfs_edit_end(edit, &change.kind, &change.cells, error));
    stretch->resolution->added_rows += change.kind == TFS_CHANGE_INSERT;
    stretch->resolution->added_rows -= change.kind == TFS_CHANGE_DELETE;
    if (change.kind == TFS_CHANGE_INSERT) {
        struct tfs_builder *builder = NULL;
        TFS_TRY(tfs_builders_pick(&stretch->builders, key, change.cells.size, &builder, error));
        return tfs_builder_add_cells(builder, key, change.cells, error);
    }
    /* A leader that has been deposed checks under locks that no longer keep others out. */
    if (change.kind != 0 && edit->before.rowset == NULL)
        return tfs_fail(error, EREMOTE, "the batch's keys changed while it was checked");
    return change.kind == 0 ? 0 : amend(stretch, edit->before.rowset, &change, error);
}

/* Applies the lines of one key, and leaves `line` at the first of the next. */
static int resolve_key(struct stretch *stretch, const struct tfs_line **line,
                       struct tfs_error *error)
{
    TFS_TRY(begin_key(stretch, (*line)->key, error));
    while (*line != NULL && tfs_slice_equal((*line)->key, tfs_buffer_slice(&stretch->key))) {
        TFS_TRY(tfs_edit_apply(&stretch->edit, (*line)->operation, (*line)->cells, error));
        TFS_TRY(tfs_lines_next(&stretch->lines, line, error));
    }
    return end_key(stretch, error);
}

static int resolve_version(void *context, const struct tfs_line *line, struct tfs_error *error)
{
    struct stretch *stretch = context;
    TFS_TRY(begin_key(stretch, line->key, error));
    TFS_TRY(tfs_edit_apply(&stretch->edit, line->operation, line->cells, error));
    return end_key(stretch, error);
}

static int resolve_cells(struct stretch *stretch, struct tfs_error *error)
{
    struct tfs_wide_edit *edit = NULL;
    const struct tfs_line *line = NULL;
    TFS_TRY(tfs_wide_edit_create(stretch->terms->layout, stretch->terms->rules,
                                 (struct tfs_key_range){0},
                                 (struct tfs_line_sink){resolve_version, stretch}, &edit, error));
    int code = 0;
    while (code == 0 && (code = tfs_lines_next(&stretch->lines, &line, error)) == 0 && line != NULL)
        code = tfs_wide_edit_add(edit, line, error);
    if (code == 0)
        code = tfs_wide_edit_finish(edit, error);
    stretch->resolution->timed = tfs_wide_edit_timed(edit);
    tfs_wide_edit_destroy(edit);
    return code;
}

static int resolve_lines(struct stretch *stretch, struct tfs_error *error)
{
    const struct tfs_layout *layout = stretch->terms->layout;
    TFS_TRY(tfs_edit_open(layout, stretch->terms->rules, &stretch->edit, error));
    stretch->builders =
        (struct tfs_builders){.site = stretch->terms->site, .schema = layout->schema};
    const struct tfs_line *line = NULL;
    if (tfs_schema_is_wide(layout->schema))
        TFS_TRY(resolve_cells(stretch, error));
    else
        TFS_TRY(tfs_lines_next(&stretch->lines, &line, error));
    while (line != NULL)
        TFS_TRY(resolve_key(stretch, &line, error));
    stretch->resolution->skipped = stretch->edit.skipped;
    TFS_TRY(end_passed_amendments(stretch, (struct tfs_slice){0}, error));
    return tfs_builders_finish(&stretch->builders, &stretch->resolution->fresh, error);
}

int tfs_resolve_stretch(const struct tfs_resolving *terms, const bool *skipped,
                        struct tfs_key_range range, struct tfs_resolution *resolution,
                        struct tfs_error *error)
{
    struct stretch stretch = {.terms = terms, .resolution = resolution};
    tfs_lines_open(terms->staged, skipped, range, &stretch.lines);
    int code = resolve_lines(&stretch, error);
    for (size_t i = 0; i < stretch.amendments.count; i++)
        tfs_delta_writer_close(&stretch.amendments.items[i].redo);
    free(stretch.amendments.items);
    tfs_builders_close(&stretch.builders);
    tfs_edit_close(&stretch.edit);
    tfs_lines_close(&stretch.lines);
    tfs_buffer_destroy(&stretch.key);
    return code;
}
