#include "engine/bulk/stretch.h"

#include "engine/bulk/lines.h"
#include "engine/rowset/builder.h"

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
    struct tfs_builder builder;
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

/* Applies the lines of one key, and leaves `line` at the first of the next. */
static int resolve_key(struct stretch *stretch, const struct tfs_line **line,
                       struct tfs_error *error)
{
    stretch->key.size = 0;
    tfs_buffer_put(&stretch->key, (*line)->key.data, (*line)->key.size);
    TFS_TRY(tfs_buffer_check(&stretch->key, error));
    struct tfs_slice key = tfs_buffer_slice(&stretch->key);
    struct tfs_edit *edit = &stretch->edit;
    TFS_TRY(tfs_edit_begin(edit, key, error));
    while (*line != NULL && tfs_slice_equal((*line)->key, key)) {
        TFS_TRY(tfs_edit_apply(edit, (*line)->operation, (*line)->cells, error));
        TFS_TRY(tfs_lines_next(&stretch->lines, line, error));
    }

    struct tfs_change change = {.row = edit->before.row, .version = TFS_VERSION_OF_FILE};
    TFS_TRY(tfs_edit_end(edit, &change.kind, &change.cells, error));
    stretch->resolution->added_rows += change.kind == TFS_CHANGE_INSERT;
    stretch->resolution->added_rows -= change.kind == TFS_CHANGE_DELETE;
    if (change.kind == TFS_CHANGE_INSERT)
        return tfs_builder_add_cells(&stretch->builder, key, change.cells, error);
    /* A leader that has been deposed checks under locks that no longer keep others out. */
    if (change.kind != 0 && edit->before.rowset == NULL)
        return tfs_fail(error, EREMOTE, "the batch's keys changed while it was checked");
    return change.kind == 0 ? 0 : amend(stretch, edit->before.rowset, &change, error);
}

static int resolve_lines(struct stretch *stretch, struct tfs_error *error)
{
    const struct tfs_layout *layout = stretch->terms->layout;
    TFS_TRY(tfs_edit_open(layout, stretch->terms->rules, &stretch->edit, error));
    TFS_TRY(tfs_builder_open(stretch->terms->site, layout->schema, 0, &stretch->builder, error));
    const struct tfs_line *line;
    TFS_TRY(tfs_lines_next(&stretch->lines, &line, error));
    while (line != NULL)
        TFS_TRY(resolve_key(stretch, &line, error));
    stretch->resolution->skipped = stretch->edit.skipped;
    TFS_TRY(end_passed_amendments(stretch, (struct tfs_slice){0}, error));
    return tfs_builder_finish(&stretch->builder, &stretch->resolution->fresh, error);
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
    tfs_builder_close(&stretch.builder);
    tfs_edit_close(&stretch.edit);
    tfs_lines_close(&stretch.lines);
    tfs_buffer_destroy(&stretch.key);
    return code;
}
