#include "engine/scan/changes.h"

int tfs_changes_open(const struct tfs_read *read, const struct tfs_rowset *rowset,
                     struct tfs_changes *changes, struct tfs_error *error)
{
    *changes = (struct tfs_changes){.read = read, .rowset = rowset};
    for (enum tfs_part_kind kind = TFS_PART_UNDO; kind <= TFS_PART_REDO; kind++) {
        tfs_delta_cursors *files = kind == TFS_PART_UNDO ? &changes->undo : &changes->redo;
        for (size_t i = 0; i < rowset->parts[kind].count; i++) {
            const struct tfs_part *part = &rowset->parts[kind].items[i];
            if (tfs_delta_matters(part, kind, read->version,
                                  read->projection.mask | read->filter_mask))
                TFS_TRY(tfs_delta_cursors_add(files, read->layout->runtime->cache, part, error));
        }
    }
    return 0;
}

void tfs_changes_close(struct tfs_changes *changes)
{
    tfs_delta_cursors_close(&changes->undo);
    tfs_delta_cursors_close(&changes->redo);
}

uint32_t tfs_changes_reach(const struct tfs_changes *changes, uint32_t start, uint32_t end)
{
    end = tfs_delta_cursors_reach(&changes->undo, start, end);
    return tfs_delta_cursors_reach(&changes->redo, start, end);
}

struct tour {
    struct tfs_changes *changes;
    uint32_t start, end;
    tfs_change_visitor *visit;
    void *context;
};

static int visit_files(struct tour tour, bool undo, struct tfs_error *error)
{
    tfs_delta_cursors *files = undo ? &tour.changes->undo : &tour.changes->redo;
    for (size_t i = 0; i < files->count; i++) {
        const struct tfs_change *change;
        do {
            TFS_TRY(tfs_delta_next(&files->items[i], tour.start, tour.end, &change, error));
            if (change != NULL && (change->version > tour.changes->read->version) == undo)
                TFS_TRY(tour.visit(tour.context, change, error));
        } while (change != NULL);
    }
    return 0;
}

static int visit_memory(struct tour tour, size_t generation, struct tfs_error *error)
{
    const struct tfs_read *read = tour.changes->read;
    struct tfs_deltamem_cursor cursor;
    tfs_deltamem_start(&cursor, read->layout->deltas[generation], tour.changes->rowset->id,
                       tour.start, tour.end, 0);
    const struct tfs_revision *newest;
    for (uint32_t row; (newest = tfs_deltamem_next(&cursor, &row)) != NULL;) {
        const struct tfs_revision *seen = tfs_revision_at(newest, read->version);
        if (seen == NULL)
            continue;
        struct tfs_change change = {row, seen->kind, seen->version, seen->cells};
        TFS_TRY(tour.visit(tour.context, &change, error));
    }
    return 0;
}

int tfs_changes_visit(struct tfs_changes *changes, uint32_t start, uint32_t end,
                      tfs_change_visitor *visit, void *context, struct tfs_error *error)
{
    struct tour tour = {changes, start, end, visit, context};
    TFS_TRY(visit_files(tour, true, error));
    TFS_TRY(visit_files(tour, false, error));
    for (size_t generation = 0; generation < TFS_GENERATIONS; generation++)
        TFS_TRY(visit_memory(tour, generation, error));
    return 0;
}
