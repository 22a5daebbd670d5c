#include "engine/delta/deltamem.h"

#include <endian.h>
#include <stdlib.h>

struct tfs_delta_key tfs_delta_key(uint64_t rowset_id, uint32_t row)
{
    struct tfs_delta_key key;
    rowset_id = htobe64(rowset_id);
    row = htobe32(row);
    memcpy(key.bytes, &rowset_id, sizeof rowset_id);
    memcpy(key.bytes + sizeof rowset_id, &row, sizeof row);
    return key;
}

void tfs_deltamem_start(struct tfs_deltamem_cursor *cursor, struct tfs_memstore *deltas,
                        uint64_t rowset_id, uint32_t start, uint32_t end, uint64_t changed_after)
{
    cursor->lower = tfs_delta_key(rowset_id, start);
    cursor->upper = tfs_delta_key(rowset_id, end);
    cursor->rows = (struct tfs_memcursor){
        .store = deltas,
        .range = {tfs_delta_key_slice(&cursor->lower), tfs_delta_key_slice(&cursor->upper)},
        .changed_after = changed_after,
    };
}

const struct tfs_revision *tfs_deltamem_next(struct tfs_deltamem_cursor *cursor, uint32_t *row)
{
    const struct tfs_memrow *found = tfs_memcursor_next(&cursor->rows);
    if (found == NULL)
        return NULL;
    memcpy(row, found->key.data + sizeof(uint64_t), sizeof *row);
    *row = be32toh(*row);
    return found->newest;
}

static int replay_one(const struct tfs_revision *revision, uint32_t row, struct tfs_buffer *scratch,
                      tfs_change_visitor *visit, void *context, struct tfs_error *error)
{
    struct tfs_change change = {row, revision->kind, revision->version, revision->cells};
    if (revision->older != NULL) {
        scratch->size = 0;
        tfs_cells_subtract(scratch, revision->cells, revision->older->cells);
        TFS_TRY(tfs_buffer_check(scratch, error));
        change.cells = tfs_buffer_slice(scratch);
    }
    return visit(context, &change, error);
}

int tfs_revisions_replay(const struct tfs_revision *newest, const struct tfs_revision *base,
                         uint32_t row, tfs_change_visitor *visit, void *context,
                         struct tfs_error *error)
{
    TFS_LIST(const struct tfs_revision *) stack = {0};
    struct tfs_buffer scratch = {0};
    int code = 0;
    for (; code == 0 && newest != base; newest = newest->older)
        code = TFS_PUSH(&stack, newest, error);
    while (code == 0 && stack.count > 0)
        code = replay_one(stack.items[--stack.count], row, &scratch, visit, context, error);
    tfs_buffer_destroy(&scratch);
    free(stack.items);
    return code;
}

int tfs_deltamem_replay(struct tfs_memstore *deltas, const struct tfs_rowset *rowset,
                        tfs_change_visitor *visit, void *context, struct tfs_error *error)
{
    struct tfs_deltamem_cursor cursor;
    tfs_deltamem_start(&cursor, deltas, rowset->id, 0, rowset->rows, 0);
    const struct tfs_revision *newest;
    for (uint32_t row; (newest = tfs_deltamem_next(&cursor, &row)) != NULL;)
        TFS_TRY(tfs_revisions_replay(newest, NULL, row, visit, context, error));
    return 0;
}
