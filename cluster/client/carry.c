#include "cluster/client/carry.h"

#include "cluster/client/prepare.h"
#include "column/gather.h"

const struct tfs_table *tfs_client_keyed(struct tfs_client *client, const struct tfs_table *table)
{
    const struct tfs_table *now = NULL;
    struct tfs_error dropped;
    if (!tfs_schema_has_row_key(table->schema) ||
        tfs_client_get(client, table->id, &now, &dropped) != 0)
        return NULL;
    /* The schema of ADD PRIMARY KEY has no past, and is `made_by` the tablets that it replaced. */
    const struct tfs_schema *first = now->schema;
    while (first != NULL && first->past.earlier != NULL)
        first = first->past.earlier;
    if (first != NULL && first->past.made_by == table->first_version)
        return now;
    tfs_table_release(now);
    return NULL;
}

/* A column that was added since is left out, and so takes its default. */
static int copy_lines(struct tfs_batch *to, const struct tfs_batch *from, struct tfs_error *error)
{
    for (; to->rows < from->rows; to->rows++) {
        if (from->operations[to->rows] != TFS_INSERT)
            return tfs_refuse_carrying("its rows no longer have a _row", error);
        to->operations[to->rows] = TFS_INSERT;
        to->lines[to->rows] = from->lines[to->rows];
        to->keys[to->rows] = (struct tfs_slice){0};
    }
    for (size_t i = 0; i < to->vector_count; i++) {
        struct tfs_vector *vector = &to->vectors[i];
        const struct tfs_vector *given = tfs_batch_vector(from, vector->column_id);
        if (given == NULL)
            tfs_vector_fill(vector, 0, to->rows, (struct tfs_datum){.state = TFS_ABSENT});
        else if (!tfs_type_equal(given->type, vector->type))
            return tfs_refuse_carrying("a column has had its type changed too", error);
        for (size_t row = 0; given != NULL && row < to->rows; row++)
            tfs_vector_put(vector, row, tfs_vector_get(given, row));
    }
    return tfs_batch_own_bytes(to, 0, error);
}

int tfs_piece_carry(const struct tfs_schema *keyed, struct tfs_batch **piece,
                    struct tfs_error *error)
{
    struct tfs_batch *from = *piece;
    struct tfs_batch *to = NULL;
    TFS_TRY(tfs_batch_create(keyed->columns, keyed->column_count, from->rows,
                             TFS_WITH_OPERATIONS | TFS_WITH_LINES | TFS_WITH_KEYS, &to, error));
    int code = copy_lines(to, from, error);
    tfs_batch_destroy(from);
    *piece = to;
    return code != 0 ? code : tfs_piece_prepare(keyed, (struct tfs_batch_id){0}, to, error);
}
