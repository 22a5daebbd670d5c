/* What a bulk batch has staged stays with a tablet that splits, and the client no longer has those
 * rows. So before it commits, it recalls the groups that reach past the cut, and passes them on as
 * they are. Each tablet then ignores the lines outside its range. */
#include "cluster/client/shares.h"
#include "engine/bulk/piece.h"
#include "meta/spans.h"

#include <stdlib.h>

/* How many of the shares that follow this one have keys that were its own when it was staged to. */
static size_t count_heirs(const struct tfs_shares *shares, size_t index)
{
    const struct tfs_share *share = shares->items[index];
    if (share->pieces == 0 || share->cut_by == shares->map)
        return 0;
    size_t first = 0;
    size_t then = tfs_table_find_tablet(share->cut_by, share->tablet_id);
    return tfs_table_heirs(shares->map, share->cut_by, then, &first) - 1;
}

static int open_heirs(struct tfs_shares *shares, struct tfs_error *error)
{
    tfs_share_list heirs = {0};
    int code = 0;
    for (size_t i = 0, end = 0; code == 0 && i < shares->map->tablet_count; i++) {
        if (i < end)
            code = TFS_PUSH(&heirs, shares->items[i], error);
        end = TFS_MAX(end, i + 1 + count_heirs(shares, i));
    }
    if (code == 0)
        code = tfs_shares_open(shares, &heirs, error);
    free(heirs.items);
    return code;
}

/* Leaves `piece` empty if there are no more. */
static int recall(struct tfs_shares *shares, size_t index, struct tfs_piece_place from,
                  struct tfs_buffer *piece, struct tfs_error *error)
{
    const struct tfs_party *party = &shares->party;
    struct tfs_buffer wanted = {0};
    tfs_buffer_put_slice(&wanted, shares->map->spans[index + 1].lower);
    tfs_buffer_put_varint(&wanted, from.number);
    tfs_buffer_put_varint(&wanted, from.index);
    struct tfs_write_request request = {.step = TFS_STEP_RECALL,
                                        .tablet_id = shares->items[index]->tablet_id,
                                        .command = {.kind = TFS_COMMAND_COMMIT,
                                                    .batch_id = party->request.command.batch_id,
                                                    .pieces = shares->items[index]->pieces,
                                                    .batch = tfs_buffer_slice(&wanted)},
                                        .piece = piece};
    struct tfs_write_answer answer;
    int code = tfs_buffer_check(&wanted, error);
    if (code == 0)
        code = tfs_write_ask(party->client->runtime, party->client->router, &request,
                             party->patience_us, &answer, error);
    tfs_buffer_destroy(&wanted);
    return code;
}

/* To those from `first` up to `end` that may have a key of its group. Moves `place` past it. */
static int pass_on(struct tfs_shares *shares, size_t first, size_t end, struct tfs_slice encoded,
                   struct tfs_piece_place *place, struct tfs_error *error)
{
    struct tfs_image_piece piece;
    int code = tfs_image_piece_decode(encoded, &piece, error);
    for (size_t i = first; code == 0 && i < end; i++) {
        struct tfs_key_range range = tfs_table_range(shares->map, i);
        if (tfs_slice_compare(piece.max_key, range.lower) >= 0 &&
            (range.upper.size == 0 || tfs_slice_compare(piece.min_key, range.upper) < 0))
            code = tfs_stager_pass_on(&shares->stager, shares->items[i], encoded, error);
    }
    *place = (struct tfs_piece_place){piece.number, piece.index + 1};
    tfs_image_piece_destroy(&piece);
    return code;
}

static int bequeath(struct tfs_shares *shares, size_t index, struct tfs_error *error)
{
    size_t end = index + 1 + count_heirs(shares, index);
    struct tfs_piece_place place = {0};
    struct tfs_buffer piece = {0};
    int code = 0;
    while (code == 0 && end > index + 1 &&
           (code = recall(shares, index, place, &piece, error)) == 0 && piece.size > 0)
        code = pass_on(shares, index + 1, end, tfs_buffer_slice(&piece), &place, error);
    tfs_buffer_destroy(&piece);
    return code;
}

int tfs_shares_bequeath(struct tfs_shares *shares, struct tfs_error *error)
{
    int code;
    do {
        TFS_TRY(tfs_shares_open_needed(shares, error));
    } while ((code = open_heirs(shares, error)) == TFS_SPLIT);
    TFS_TRY(code);
    /* Last first, so that an heir does not pass on again what it has just been given. */
    for (size_t i = shares->map->tablet_count; i-- > 0;) {
        struct tfs_share *share = shares->items[i];
        if (!share->open)
            continue;
        TFS_TRY(bequeath(shares, i, error));
        tfs_table_release(share->cut_by);
        share->cut_by = tfs_table_retain(shares->map);
    }
    return tfs_stager_finish(&shares->stager, error);
}
