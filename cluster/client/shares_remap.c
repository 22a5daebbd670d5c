/* Keeps a batch's shares in step with the table's splits. */
#include "cluster/client/division.h"
#include "cluster/client/remap.h"
#include "cluster/client/shares.h"

#include <stdlib.h>

/* A tablet that has split keeps its share, and so its address, for the lower half. */
static int make_items(const struct tfs_shares *shares, const struct tfs_table *map,
                      struct tfs_share **items, struct tfs_error *error)
{
    for (size_t i = 0, old = 0; i < map->tablet_count; i++) {
        bool kept = shares->map != NULL && old < shares->map->tablet_count &&
                    shares->map->tablet_ids[old] == map->tablet_ids[i];
        items[i] = kept ? shares->items[old++] : calloc(1, sizeof *items[i]);
        if (items[i] == NULL)
            return tfs_no_memory(error);
    }
    return 0;
}

/* An open share's id is left alone, since other threads may be sending to it. */
int tfs_shares_adopt(struct tfs_shares *shares, const struct tfs_table *map,
                     struct tfs_error *error)
{
    struct tfs_share **items = calloc(map->tablet_count, sizeof(struct tfs_share *));
    int code = items == NULL ? tfs_no_memory(error)
                             : TFS_RESERVE(&shares->party.shares, map->tablet_count, error);
    if (code == 0)
        code = make_items(shares, map, items, error);
    for (size_t i = 0; items != NULL && i < map->tablet_count && items[i] != NULL; i++) {
        if (code != 0 && items[i]->tablet_id == 0) {
            free(items[i]);
        } else if (code == 0) {
            if (!items[i]->open)
                items[i]->tablet_id = map->tablet_ids[i];
            items[i]->epoch = map->spans[i].epoch;
        }
    }
    free(code == 0 ? shares->items : items);
    tfs_table_release(code == 0 ? shares->map : map);
    if (code == 0) {
        shares->items = items;
        shares->map = map;
    }
    return code;
}

/* Hands on those of a share's rows that are now its heirs'. */
static int divide_again(struct tfs_shares *shares, struct tfs_share *share, struct tfs_error *error)
{
    struct tfs_buffer encoded = share->rows;
    struct tfs_command command = {.schema_version = shares->table->schema->version,
                                  .batch = tfs_buffer_slice(&encoded)};
    struct tfs_batch *rows = NULL;
    struct tfs_division division = {0};
    share->rows = (struct tfs_buffer){0};
    int code = tfs_command_rows(&command, shares->table->schema, &rows, error);
    if (code == 0)
        code = tfs_divide(shares->map, &(const struct tfs_batch *){rows}, NULL, rows->rows,
                          &division, error);
    for (size_t i = 0; code == 0 && i < shares->map->tablet_count; i++) {
        size_t count = division.starts[i + 1] - division.starts[i];
        if (count > 0)
            code = tfs_share_fill(shares->items[i], rows, division.refs + division.starts[i], count,
                                  error);
    }
    tfs_arena_destroy(&division.arena);
    tfs_batch_destroy(rows);
    tfs_buffer_destroy(&encoded);
    return code;
}

int tfs_shares_remap(struct tfs_shares *shares, struct tfs_error *error)
{
    TFS_TRY(tfs_shares_release(shares, error));
    const struct tfs_table *old = tfs_table_retain(shares->map);
    const struct tfs_table *map = tfs_table_retain(old);
    int code = tfs_client_remap(shares->party.client, &map, 0, error);
    if (code == 0)
        code = tfs_shares_adopt(shares, map, error);
    else
        tfs_table_release(map);
    for (size_t i = 0, first = 0; code == 0 && i < old->tablet_count; i++) {
        if (tfs_table_heirs(shares->map, old, i, &first) > 1 && shares->items[first]->rows.size > 0)
            code = divide_again(shares, shares->items[first], error);
    }
    tfs_table_release(old);
    if (code != 0 || !shares->bulk)
        return code;
    tfs_shares_choose(shares, true);
    return tfs_shares_keep(shares, error);
}
