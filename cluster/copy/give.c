/* The side of a copy that has the blocks. */
#include "cluster/copy/copy.h"

#include "base/frame.h"

#include <inttypes.h>
#include <stdlib.h>

#define STRETCH_BYTES TFS_MIB

enum {
    READ_BLOCK = 1,
    READ_PAGE
};

void tfs_copy_request_encode(struct tfs_buffer *out, struct tfs_copy_request request)
{
    bool of_page = request.page.size != 0;
    tfs_buffer_put_u8(out, of_page ? READ_PAGE : READ_BLOCK);
    tfs_buffer_put_varint(out, request.tablet_id);
    tfs_buffer_put_varint(out, of_page ? request.page.length : request.block_id);
    tfs_buffer_put_varint(out, of_page ? request.page.offset : request.offset);
    if (of_page) {
        tfs_buffer_put_u32(out, request.page.size);
        tfs_buffer_put_u32(out, request.page.crc);
    }
}

int tfs_copy_request_decode(struct tfs_slice body, struct tfs_copy_request *request,
                            struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(body);
    uint8_t operation = tfs_cursor_u8(&cursor);
    *request = (struct tfs_copy_request){.tablet_id = tfs_cursor_varint(&cursor)};
    if (operation == READ_PAGE) {
        request->page.length = tfs_cursor_varint(&cursor);
        request->page.offset = tfs_cursor_varint(&cursor);
        request->page.size = tfs_cursor_u32(&cursor);
        request->page.crc = tfs_cursor_u32(&cursor);
        cursor.failed |= request->page.size == 0 || request->page.size > TFS_WIRE_MAX_BODY_BYTES;
    } else {
        request->block_id = tfs_cursor_varint(&cursor);
        request->offset = tfs_cursor_varint(&cursor);
        cursor.failed |= operation != READ_BLOCK;
    }
    if (cursor.failed || cursor.left > 0)
        return tfs_fail(error, EPROTO, "a request for a block is malformed");
    return 0;
}

static int64_t now_us(const struct tfs_copier *copier)
{
    return copier->lock.env->monotonic_us(copier->lock.env);
}

void tfs_copier_expire(struct tfs_copier *copier, int64_t since_us)
{
    if (!copier->holding)
        return;
    tfs_lock(&copier->lock);
    if (copier->haul.used_us < since_us)
        tfs_haul_destroy(&copier->haul);
    bool holding = copier->haul.blocks.items != NULL;
    for (size_t i = 0; i < TFS_COUNT(copier->offers); i++) {
        if (copier->offers[i].used_us < since_us)
            tfs_block_list_destroy(&copier->offers[i].blocks);
        holding |= copier->offers[i].blocks.items != NULL;
    }
    copier->holding = holding;
    tfs_unlock(&copier->lock);
}

static int compare_id_to_block(const void *id, const void *block)
{
    return TFS_ORDER(*(const uint64_t *)id, tfs_block_place(*(struct tfs_block *const *)block)->id);
}

static int compare_blocks(const void *a, const void *b)
{
    return compare_id_to_block(&tfs_block_place(*(struct tfs_block *const *)a)->id, b);
}

/* With `lock`: the place of the same offer, or else of the one that has waited longest. */
static struct tfs_offer *place_for(struct tfs_copier *copier, const tfs_block_list *blocks)
{
    struct tfs_offer *oldest = copier->offers;
    for (size_t i = 0; i < TFS_COUNT(copier->offers); i++) {
        struct tfs_offer *offer = &copier->offers[i];
        if (offer->blocks.count == blocks->count &&
            memcmp(offer->blocks.items, blocks->items, blocks->count * sizeof(void *)) == 0)
            return offer;
        if (offer->used_us < oldest->used_us)
            oldest = offer;
    }
    return oldest;
}

int tfs_copier_give(struct tfs_copier *copier, struct tfs_tablet *tablet, struct tfs_buffer *stamp,
                    struct tfs_buffer *state, struct tfs_error *error)
{
    tfs_block_list blocks = {0};
    int code = tfs_tablet_give(tablet, stamp, state, &blocks, error);
    if (code == 0 && blocks.count > 0) {
        qsort(blocks.items, blocks.count, sizeof(struct tfs_block *), compare_blocks);
        tfs_lock(&copier->lock);
        struct tfs_offer *offer = place_for(copier, &blocks);
        tfs_block_list replaced = offer->blocks;
        *offer = (struct tfs_offer){blocks, now_us(copier)};
        blocks = replaced;
        copier->holding = true;
        tfs_unlock(&copier->lock);
    }
    tfs_block_list_destroy(&blocks);
    return code;
}

/* A reference, or NULL. Any offer that has the block may be the one being copied. */
static struct tfs_block *find_offered(struct tfs_copier *copier, uint64_t id)
{
    struct tfs_block *block = NULL;
    tfs_lock(&copier->lock);
    for (size_t i = 0; i < TFS_COUNT(copier->offers); i++) {
        struct tfs_offer *offer = &copier->offers[i];
        if (offer->blocks.count == 0)
            continue;
        struct tfs_block **found = bsearch(&id, offer->blocks.items, offer->blocks.count,
                                           sizeof(struct tfs_block *), compare_id_to_block);
        if (found != NULL) {
            block = *found;
            offer->used_us = now_us(copier);
        }
    }
    if (block != NULL)
        tfs_block_retain(block);
    tfs_unlock(&copier->lock);
    return block;
}

static int put_stretch(struct tfs_block *block, uint64_t offset, struct tfs_buffer *reply,
                       struct tfs_error *error)
{
    uint64_t length = tfs_block_place(block)->length;
    if (offset > length)
        return tfs_fail(error, EPROTO, "a request is past the end of its block");
    size_t size = TFS_MIN(length - offset, STRETCH_BYTES);
    tfs_buffer_put_varint(reply, length);
    char *room = tfs_buffer_reserve(reply, sizeof(uint32_t) + size);
    if (room == NULL)
        return tfs_no_memory(error);
    TFS_TRY(tfs_block_read(block, offset, room + sizeof(uint32_t), size, error));
    uint32_t crc = tfs_crc32(0, room + sizeof crc, size);
    memcpy(room, &crc, sizeof crc);
    reply->size += sizeof crc + size;
    return 0;
}

int tfs_copier_serve(struct tfs_copier *copier, struct tfs_copy_request request,
                     struct tfs_buffer *reply, struct tfs_error *error)
{
    struct tfs_block *block = find_offered(copier, request.block_id);
    if (block == NULL)
        return tfs_fail(error, ESTALE, "block %" PRIu64 " is no longer held for a copy",
                        request.block_id);
    int code = put_stretch(block, request.offset, reply, error);
    tfs_block_release(block);
    return code;
}
