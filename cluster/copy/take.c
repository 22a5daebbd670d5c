/* The side of a copy that wants the blocks. It holds one stretch in memory at a time. */
#include "cluster/copy/copy.h"

#include "base/frame.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    ATTEMPTS = 3 /* of a request that gets no answer */
};

struct taker {
    struct tfs_copy_source source;
    struct tfs_site *site;
    struct tfs_haul earlier, haul;
    struct tfs_buffer body;
    struct tfs_request request;
};

void tfs_haul_destroy(struct tfs_haul *haul)
{
    for (size_t i = 0; i < haul->blocks.count; i++)
        tfs_block_release(haul->blocks.items[i].block);
    free(haul->blocks.items);
    *haul = (struct tfs_haul){0};
}

static int ask(struct taker *taker, uint64_t block_id, uint64_t offset, struct tfs_error *error)
{
    taker->body.size = 0;
    tfs_copy_request_encode(&taker->body, (struct tfs_copy_request){taker->site->tablet_id,
                                                                    block_id, .offset = offset});
    for (int attempt = 1;; attempt++) {
        if (*taker->source.cancelled)
            return tfs_fail(error, ECANCELED, "the replica is being closed");
        taker->request.deadline_us = tfs_monotonic_us(taker->site->runtime) + TFS_COPY_LEASE_US;
        int code = tfs_router_ask_server(taker->source.router, taker->source.server_id,
                                         &taker->request, error);
        if (code == 0 || taker->request.answered || attempt == ATTEMPTS)
            return code == EIO ? error->code = EREMOTEIO : code;
    }
}

/* Makes the block with its first stretch. */
static int take_stretch(struct taker *taker, const struct tfs_block_label *label, uint64_t *offset,
                        struct tfs_block **block, struct tfs_error *error)
{
    struct tfs_cursor reply = tfs_cursor_of(tfs_buffer_slice(&taker->request.reply));
    uint64_t length = tfs_cursor_varint(&reply);
    uint32_t crc = tfs_cursor_u32(&reply);
    struct tfs_slice bytes = tfs_cursor_bytes(&reply, reply.left);
    if (reply.failed || bytes.size == 0 || length > INT64_MAX / 2 ||
        tfs_crc32(0, bytes.data, bytes.size) != crc)
        return tfs_fail(error, EBADMSG, "a stretch of it fails its checksum");
    if (*block == NULL)
        TFS_TRY(tfs_blocks_allocate(taker->site->blocks, length, label, block, error));
    TFS_TRY(tfs_block_write(*block, *offset, bytes, error));
    *offset += bytes.size;
    return 0;
}

static int take_block(struct taker *taker, uint64_t their_id, const struct tfs_block_label *label,
                      struct tfs_block **block, struct tfs_error *error)
{
    for (uint64_t offset = 0; *block == NULL || offset < tfs_block_place(*block)->length;) {
        TFS_TRY(ask(taker, their_id, offset, error));
        TFS_TRY(take_stretch(taker, label, &offset, block, error));
    }
    return 0;
}

static int compare_copied(const void *a, const void *b)
{
    return TFS_ORDER(((const struct tfs_copied *)a)->their_id,
                     ((const struct tfs_copied *)b)->their_id);
}

static struct tfs_copied *find_copied(const struct tfs_haul *haul, uint64_t their_id)
{
    struct tfs_copied wanted = {.their_id = their_id};
    if (haul->blocks.count == 0)
        return NULL;
    return bsearch(&wanted, haul->blocks.items, haul->blocks.count, sizeof wanted, compare_copied);
}

static int fetch(void *context, uint64_t their_id, const struct tfs_block_label *label, bool whole,
                 struct tfs_block **out, struct tfs_error *error)
{
    struct taker *taker = context;
    struct tfs_copied *earlier = find_copied(&taker->earlier, their_id);
    struct tfs_block *block = earlier != NULL ? tfs_block_retain(earlier->block) : NULL;
    int code = TFS_RESERVE(&taker->haul.blocks, 1, error);
    if (code == 0 && block == NULL)
        code = take_block(taker, their_id, label, &block, error);
    if (code != 0) {
        tfs_block_release(block);
        return tfs_context(error, "block %" PRIu64, their_id);
    }
    if (whole)
        taker->haul.blocks.items[taker->haul.blocks.count++] =
            (struct tfs_copied){their_id, tfs_block_retain(block)};
    *out = block;
    return 0;
}

static void keep_haul(struct tfs_copier *copier, struct tfs_haul *haul, int64_t now_us)
{
    if (haul->blocks.count == 0)
        return;
    qsort(haul->blocks.items, haul->blocks.count, sizeof *haul->blocks.items, compare_copied);
    haul->used_us = now_us;
    tfs_lock(&copier->lock);
    copier->haul = *haul;
    copier->holding = true;
    tfs_unlock(&copier->lock);
    *haul = (struct tfs_haul){0};
}

int tfs_copier_install(struct tfs_copier *copier, struct tfs_tablet *tablet,
                       struct tfs_copy_source source, struct tfs_slice state,
                       struct tfs_error *error)
{
    struct taker taker = {source, tfs_tablet_site(tablet), .haul.server_id = source.server_id};
    /* The giver's bulk lane may be full of writes that wait for this replica to make a majority. */
    taker.request = (struct tfs_request){TFS_SERVICE_COPY, TFS_LANE_CONTROL, .body = &taker.body};
    tfs_lock(&copier->lock);
    taker.earlier = copier->haul;
    copier->haul = (struct tfs_haul){0};
    tfs_unlock(&copier->lock);
    if (taker.earlier.server_id != source.server_id)
        tfs_haul_destroy(&taker.earlier);

    int code = tfs_tablet_install(tablet, state, (struct tfs_block_source){fetch, &taker}, error);
    /* What is damaged must be fetched again, and a full disk needs its space back. */
    bool got_further = code == 0 || taker.haul.blocks.count >= taker.earlier.blocks.count;
    if (code != EBADMSG && code != ENOSPC)
        keep_haul(copier, got_further ? &taker.haul : &taker.earlier,
                  tfs_monotonic_us(taker.site->runtime));
    tfs_haul_destroy(&taker.haul);
    tfs_haul_destroy(&taker.earlier);
    tfs_buffer_destroy(&taker.body);
    tfs_buffer_destroy(&taker.request.reply);
    return code;
}
