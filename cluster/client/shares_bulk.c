/* Sends a bulk batch's groups to their tablets, as the batch knows them at the time. */
#include "cluster/client/cells.h"
#include "cluster/client/division.h"
#include "cluster/client/remap.h"
#include "cluster/client/shares.h"

#include <stdlib.h>

int tfs_shares_open(struct tfs_shares *shares, const tfs_share_list *wanted,
                    struct tfs_error *error)
{
    struct tfs_party party = {.client = shares->party.client,
                              .request = shares->party.request,
                              .patience_us = shares->party.patience_us};
    int code = 0;
    for (size_t i = 0; code == 0 && i < wanted->count; i++) {
        if (!wanted->items[i]->open)
            code = TFS_PUSH(&party.shares, wanted->items[i], error);
    }
    if (code == 0 && party.shares.count > 0)
        code = tfs_party_tell(&party, TFS_STEP_STAGE, error);
    for (size_t i = 0; i < party.shares.count; i++) {
        if (party.shares.items[i]->open)
            party.shares.items[i]->cut_by = tfs_table_retain(shares->map);
    }
    free(party.shares.items);
    if (code == TFS_SPLIT)
        TFS_TRY(tfs_shares_remap(shares, error));
    return code;
}

int tfs_shares_open_needed(struct tfs_shares *shares, struct tfs_error *error)
{
    tfs_share_list wanted = {0};
    int code;
    do {
        code = 0;
        wanted.count = 0;
        for (size_t i = 0; code == 0 && shares->needed != NULL && i < shares->map->tablet_count;
             i++) {
            if (shares->needed[shares->map->spans[i].partition])
                code = TFS_PUSH(&wanted, shares->items[i], error);
        }
        if (code == 0)
            code = tfs_shares_open(shares, &wanted, error);
    } while (code == TFS_SPLIT);
    free(wanted.items);
    return code;
}

/* One group, cut for the tablets of one map. */
struct cut {
    const struct tfs_table *map;
    struct tfs_division division;
    TFS_LIST(struct tfs_sorted_group) parts;
    tfs_share_list shares; /* of each part */
};

static void destroy_cut(struct cut *cut)
{
    tfs_table_release(cut->map);
    tfs_arena_destroy(&cut->division.arena);
    free(cut->parts.items);
    free(cut->shares.items);
}

/* With `mapping`. */
static int list_parts(struct tfs_shares *shares, const struct tfs_sorted_group *group,
                      struct cut *cut, struct tfs_error *error)
{
    const struct tfs_division *division = &cut->division;
    if (cut->map != shares->map)
        return TFS_SPLIT;
    for (size_t i = 0; i < cut->map->tablet_count; i++) {
        struct tfs_sorted_group part = *group;
        if (cut->map->tablet_count > 1) {
            part.refs = division->refs + division->starts[i];
            part.rows = division->starts[i + 1] - division->starts[i];
        }
        if (part.rows == 0)
            continue;
        TFS_TRY(TFS_PUSH(&cut->parts, part, error));
        TFS_TRY(TFS_PUSH(&cut->shares, shares->items[i], error));
    }
    return tfs_shares_open(shares, &cut->shares, error);
}

/* With `mapping`. What goes to a tablet that has split must later be sent a second time. */
static int follow_mirror(struct tfs_shares *shares, struct tfs_error *error)
{
    const struct tfs_table *map = NULL;
    TFS_TRY(tfs_client_map(shares->party.client, shares->map, &map, error));
    if (map == shares->map) {
        tfs_table_release(map);
        return 0;
    }
    TFS_TRY(tfs_shares_adopt(shares, map, error));
    tfs_shares_choose(shares, true);
    return tfs_shares_keep(shares, error);
}

static int make_cut(struct tfs_shares *shares, const struct tfs_sorted_group *group,
                    struct cut *cut, struct tfs_error *error)
{
    tfs_lock(&shares->mapping);
    int code = follow_mirror(shares, error);
    *cut = (struct cut){.map = tfs_table_retain(shares->map)};
    tfs_unlock(&shares->mapping);
    TFS_TRY(code);
    if (cut->map->tablet_count > 1)
        TFS_TRY(
            tfs_divide(cut->map, group->batches, group->refs, group->rows, &cut->division, error));
    tfs_lock(&shares->mapping);
    code = list_parts(shares, group, cut, error);
    tfs_unlock(&shares->mapping);
    return code;
}

struct destination {
    struct tfs_shares *shares;
    struct tfs_share *share;
};

static int stage_rowset(void *context, const struct tfs_schema *schema,
                        const struct tfs_sorted_group *part, struct tfs_error *error)
{
    struct tfs_shares *shares = ((struct destination *)context)->shares;
    struct tfs_share *share = ((struct destination *)context)->share;
    struct tfs_rowset_image image = {0};
    enum tfs_operation operation;
    int code = tfs_group_encode(schema, part, shares->party.request.command.ignore, &image,
                                &operation, error);
    if (code == 0)
        code = tfs_stager_send(&shares->stager, share, &image, part->number, operation, error);
    tfs_rowset_image_destroy(&image);
    return code;
}

static int stage_part(struct tfs_shares *shares, struct tfs_share *share,
                      const struct tfs_sorted_group *part, struct tfs_error *error)
{
    const struct tfs_schema *schema = shares->table->schema;
    struct destination to = {shares, share};
    return tfs_schema_is_wide(schema) ? tfs_group_by_family(schema, part, stage_rowset, &to, error)
                                      : stage_rowset(&to, schema, part, error);
}

/* The batch is sorted as a whole, so its memory does not grow with the number of tablets. Under a
 * hash each then gets small rowsets that do not overlap, which compaction joins. */
int tfs_shares_stage(struct tfs_shares *shares, const struct tfs_sorted_group *group,
                     struct tfs_error *error)
{
    struct cut cut;
    int code;
    while ((code = make_cut(shares, group, &cut, error)) == TFS_SPLIT)
        destroy_cut(&cut);
    for (size_t i = 0; code == 0 && i < cut.parts.count; i++)
        code = stage_part(shares, cut.shares.items[i], &cut.parts.items[i], error);
    destroy_cut(&cut);
    return code;
}
