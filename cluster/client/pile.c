#include "cluster/client/pile.h"

/* As measured by tfs_batch_row_bytes. */
#define MAX_SMALL_BYTES (2 * TFS_MIB)

void tfs_pile_destroy(struct tfs_pile *pile)
{
    tfs_sorter_destroy(pile->sorter);
    tfs_batch_destroy(pile->small);
}

static int stage(void *context, const struct tfs_sorted_group *group, struct tfs_error *error)
{
    const struct tfs_pile *pile = context;
    struct tfs_sorted_group numbered = *group;
    numbered.number += pile->first_group;
    return tfs_shares_stage(pile->shares, &numbered, error);
}

static int become_bulk(struct tfs_pile *pile, struct tfs_error *error)
{
    struct tfs_shares *shares = pile->shares;
    TFS_TRY(tfs_shares_become_bulk(shares, error));
    TFS_TRY(tfs_sorter_create(shares->party.client->runtime, shares->table->schema, stage, pile,
                              &pile->sorter, error));
    struct tfs_batch *rows = pile->small;
    pile->small = NULL;
    return rows == NULL ? 0 : tfs_sorter_add(pile->sorter, rows, error);
}

int tfs_pile_append(struct tfs_pile *pile, const struct tfs_batch *piece, struct tfs_error *error)
{
    struct tfs_batch *rows = pile->small;
    size_t start = rows->rows;
    if (start + piece->rows > rows->capacity) {
        struct tfs_batch *larger = NULL;
        TFS_TRY(tfs_batch_create_like(rows, 2 * start + piece->rows,
                                      TFS_WITH_OPERATIONS | TFS_WITH_LINES | TFS_WITH_KEYS, &larger,
                                      error));
        tfs_batch_append(larger, rows, 0, start);
        larger->arena = rows->arena;
        rows->arena = (struct tfs_arena){0};
        tfs_batch_destroy(rows);
        pile->small = rows = larger;
    }
    tfs_batch_append(rows, piece, 0, piece->rows);
    return tfs_batch_own_bytes(rows, start, error);
}

int tfs_pile_add(struct tfs_pile *pile, struct tfs_batch *piece, struct tfs_error *error)
{
    int code = 0;
    pile->lines += piece->rows;
    if (pile->sorter == NULL)
        pile->small_bytes += tfs_batch_row_bytes(piece, 0, piece->rows);
    if (pile->sorter == NULL && pile->small_bytes > MAX_SMALL_BYTES)
        code = become_bulk(pile, error);
    if (code == 0 && pile->sorter != NULL)
        return tfs_sorter_add(pile->sorter, piece, error);
    if (code == 0 && pile->small == NULL) {
        pile->small = piece;
        return 0;
    }
    if (code == 0)
        code = tfs_pile_append(pile, piece, error);
    tfs_batch_destroy(piece);
    return code;
}

int tfs_pile_stage(struct tfs_pile *pile, struct tfs_error *error)
{
    if (pile->small != NULL)
        TFS_TRY(become_bulk(pile, error));
    if (pile->sorter != NULL)
        TFS_TRY(tfs_sorter_finish(pile->sorter, error));
    tfs_sorter_destroy(pile->sorter);
    pile->sorter = NULL;
    return 0;
}
