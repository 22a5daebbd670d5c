#include "fs/read/parquet/edition.h"

#include "base/frame.h"
#include "column/key.h"
#include "format/parquet/footer.h"

#include <stdlib.h>

#define MAGIC_BYTES (sizeof TFS_PARQUET_MAGIC - 1)
#define LIVE TFS_NO_DEADLINE
/* Superseded pieces are kept up to twice the live ones, and this much more. */
#define SPARE_BYTES (256 * TFS_MIB)
enum {
    SPARE_EXTENTS = 16384
};

struct tfs_extent {
    uint64_t offset;
    struct tfs_piece *piece;
    int64_t superseded_us; /* LIVE if the edition's own footer names it */
};

static uint64_t size_of(const struct tfs_extent *extent)
{
    return extent->piece->chunk.stored_bytes;
}

struct tfs_edition *tfs_edition_retain(struct tfs_edition *edition)
{
    tfs_reference_add(&edition->references);
    return edition;
}

void tfs_edition_release(struct tfs_edition *edition)
{
    if (edition == NULL || !tfs_reference_drop(&edition->references))
        return;
    for (size_t i = 0; i < edition->extents.count; i++)
        tfs_piece_release(edition->extents.items[i].piece);
    free(edition->extents.items);
    free(edition->by_id);
    free(edition);
}

/* The last place of a piece with this id, or NULL. */
static const struct tfs_extent *find_id(const struct tfs_edition *edition, struct tfs_piece_id id)
{
    size_t low = 0;
    for (size_t high = edition == NULL ? 0 : edition->extents.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (tfs_piece_id_compare(edition->by_id[middle]->piece->id, id) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    const struct tfs_extent *found = low == 0 ? NULL : edition->by_id[low - 1];
    return found != NULL && tfs_piece_id_compare(found->piece->id, id) == 0 ? found : NULL;
}

struct tfs_piece *tfs_edition_find(const struct tfs_edition *edition, struct tfs_piece_id id)
{
    const struct tfs_extent *extent = find_id(edition, id);
    return extent == NULL || extent->piece->failed ? NULL : tfs_piece_retain(extent->piece);
}

static void fail_server(const struct tfs_edition *edition, uint64_t server_id)
{
    for (size_t i = 0; server_id != 0 && i < edition->extents.count; i++) {
        struct tfs_piece *piece = edition->extents.items[i].piece;
        if (piece->server_id == server_id)
            piece->failed = true;
    }
}

bool tfs_edition_failed(const struct tfs_edition *edition)
{
    bool failed = false;
    uint64_t last_server_id = 0;
    for (size_t i = 0; i < edition->extents.count; i++) {
        const struct tfs_piece *piece = edition->extents.items[i].piece;
        if (!piece->failed)
            continue;
        failed = true;
        if (piece->server_id != last_server_id)
            fail_server(edition, last_server_id = piece->server_id);
    }
    return failed;
}

size_t tfs_edition_memory_bytes(const struct tfs_edition *edition)
{
    return edition->extents.count * (sizeof(struct tfs_extent) + sizeof(struct tfs_piece));
}

static int inherit(struct tfs_edition *edition, struct tfs_extension extension,
                   struct tfs_error *error)
{
    const struct tfs_edition *earlier = extension.earlier;
    if (earlier == NULL)
        return 0;
    TFS_TRY(TFS_RESERVE(&edition->extents, earlier->extents.count, error));
    for (size_t i = 0; i < earlier->extents.count; i++) {
        struct tfs_extent extent = earlier->extents.items[i];
        extent.superseded_us = TFS_MIN(extent.superseded_us, extension.now_us);
        tfs_piece_retain(extent.piece);
        edition->extents.items[edition->extents.count++] = extent;
    }
    edition->size = earlier->size;
    edition->digest = earlier->digest;
    return 0;
}

static int append(struct tfs_edition *edition, struct tfs_piece *piece, struct tfs_error *error)
{
    struct tfs_extent extent = {edition->size, piece, LIVE};
    TFS_TRY(TFS_PUSH(&edition->extents, extent, error));
    edition->size += tfs_piece_retain(piece)->chunk.stored_bytes;
    return 0;
}

/* Spark gives a group to the task that has its middle, counted from its first chunk, and would miss
 * one whose middle lay past the end. So when the first chunk is new, the others follow it anew. */
static int place_group(struct tfs_edition *edition, const struct tfs_edition *earlier,
                       struct tfs_piece *const *chunks, size_t count,
                       struct tfs_parquet_placed_chunk *placed, struct tfs_error *error)
{
    for (size_t i = 0; i < count; i++) {
        const struct tfs_extent *old = find_id(earlier, chunks[i]->id);
        bool stays = old != NULL && !old->piece->failed;
        struct tfs_piece *piece = stays ? old->piece : chunks[i];
        placed[i] =
            (struct tfs_parquet_placed_chunk){stays ? old->offset : edition->size, piece->chunk};
        edition->live_bytes += piece->chunk.stored_bytes;
        uint64_t facts[] = {edition->footer_digest, placed[i].offset, piece->id.state,
                            piece->chunk.crc};
        edition->footer_digest = tfs_key_hash((struct tfs_slice){(char *)facts, sizeof facts});
        if (stays) {
            edition->extents.items[old - earlier->extents.items].superseded_us = LIVE;
            continue;
        }
        TFS_TRY(append(edition, piece, error));
        earlier = i == 0 ? NULL : earlier;
    }
    return 0;
}

static int lay_out(struct tfs_edition *edition, const struct tfs_edition *earlier,
                   const struct tfs_row_groups *groups, struct tfs_buffer *footer,
                   struct tfs_error *error)
{
    size_t columns = groups->column_count;
    struct tfs_parquet_placed_chunk *placed = malloc((groups->chunks.count + 1) * sizeof *placed);
    int code = placed == NULL ? tfs_no_memory(error) : 0;
    for (size_t i = 0; code == 0 && i < groups->chunks.count; i += columns)
        code = place_group(edition, earlier, groups->chunks.items + i, columns, placed + i, error);
    if (code == 0) {
        tfs_parquet_footer_encode(footer, groups->columns, columns, placed,
                                  groups->chunks.count / columns);
        edition->footer_digest ^= tfs_key_hash(tfs_buffer_slice(footer));
        code = tfs_buffer_check(footer, error);
    }
    free(placed);
    return code;
}

static int append_footer(struct tfs_edition *edition, struct tfs_scratch *scratch,
                         struct tfs_slice footer, struct tfs_error *error)
{
    struct tfs_parquet_chunk chunk = {.stored_bytes = footer.size,
                                      .crc = tfs_crc32(0, footer.data, footer.size)};
    struct tfs_content *bytes;
    struct tfs_piece *piece;
    TFS_TRY(tfs_scratch_keep(scratch, footer, &bytes, error));
    TFS_TRY(tfs_piece_create(scratch->runtime->env, (struct tfs_piece_id){0}, &chunk, bytes, &piece,
                             error));
    int code = append(edition, piece, error);
    tfs_piece_release(piece);
    edition->live_bytes += footer.size;
    return code;
}

static int compare_newest_first(const void *a, const void *b)
{
    return TFS_ORDER((*(struct tfs_extent *const *)b)->superseded_us,
                     (*(struct tfs_extent *const *)a)->superseded_us);
}

static int compare_ids(const void *a, const void *b)
{
    const struct tfs_extent *left = *(struct tfs_extent *const *)a;
    const struct tfs_extent *right = *(struct tfs_extent *const *)b;
    int order = tfs_piece_id_compare(left->piece->id, right->piece->id);
    return order != 0 ? order : TFS_ORDER(left->offset, right->offset);
}

static void sort_extents(struct tfs_edition *edition, int (*compare)(const void *, const void *))
{
    for (size_t i = 0; i < edition->extents.count; i++)
        edition->by_id[i] = &edition->extents.items[i];
    qsort(edition->by_id, edition->extents.count, sizeof(struct tfs_extent *), compare);
}

/* A reader of the whole file must not stumble on a lost server's chunks, which it does not need.
 * Only those that have just been superseded are tried, and one for each run of a server's. */
static void probe_servers(const struct tfs_edition *edition, int64_t now_us)
{
    uint64_t last_server_id = 0;
    for (size_t i = 0; i < edition->extents.count; i++) {
        const struct tfs_extent *extent = &edition->extents.items[i];
        struct tfs_piece *piece = extent->piece;
        if (extent->superseded_us != now_us || piece->failed || piece->server_id == 0 ||
            piece->server_id == last_server_id)
            continue;
        last_server_id = piece->server_id;
        if (tfs_piece_answers(piece))
            continue;
        for (size_t j = 0; j < edition->extents.count; j++) {
            const struct tfs_extent *other = &edition->extents.items[j];
            if (other->superseded_us != LIVE && other->piece->server_id == last_server_id)
                other->piece->failed = true;
        }
    }
}

static void make_holes(struct tfs_edition *edition, size_t live_count, int64_t keep_since_us)
{
    uint64_t bytes = 0;
    sort_extents(edition, compare_newest_first);
    for (size_t i = live_count; i < edition->extents.count; i++) {
        struct tfs_extent *extent = edition->by_id[i];
        bytes += size_of(extent);
        if (extent->piece->failed || extent->superseded_us < keep_since_us ||
            i > 3 * live_count + SPARE_EXTENTS || bytes > 2 * edition->live_bytes + SPARE_BYTES) {
            tfs_piece_release(extent->piece);
            extent->piece = NULL;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < edition->extents.count; i++) {
        if (edition->extents.items[i].piece != NULL)
            edition->extents.items[kept++] = edition->extents.items[i];
    }
    edition->extents.count = kept;
}

static int finish(struct tfs_edition *edition, size_t live_count, struct tfs_extension extension,
                  struct tfs_error *error)
{
    edition->by_id = malloc(edition->extents.count * sizeof(struct tfs_extent *));
    if (edition->by_id == NULL)
        return tfs_no_memory(error);
    probe_servers(edition, extension.now_us);
    make_holes(edition, live_count, extension.keep_since_us);
    sort_extents(edition, compare_ids);
    for (size_t i = 0; i < edition->extents.count; i++) {
        uint64_t facts[] = {edition->digest, edition->footer_digest,
                            edition->extents.items[i].offset};
        edition->digest = tfs_key_hash((struct tfs_slice){(char *)facts, sizeof facts});
    }
    return 0;
}

int tfs_edition_create(struct tfs_scratch *scratch, const struct tfs_row_groups *groups,
                       struct tfs_extension extension, struct tfs_edition **out,
                       struct tfs_error *error)
{
    struct tfs_edition *earlier = extension.earlier;
    struct tfs_edition *edition = malloc(sizeof *edition);
    if (edition == NULL)
        return tfs_no_memory(error);
    *edition = (struct tfs_edition){MAGIC_BYTES, MAGIC_BYTES, .references = 1};
    struct tfs_buffer footer = {0};
    int code = inherit(edition, extension, error);
    if (code == 0)
        code = lay_out(edition, earlier, groups, &footer, error);
    bool same = earlier != NULL && earlier->footer_digest == edition->footer_digest &&
                !tfs_edition_failed(earlier);
    if (code == 0 && !same)
        code = append_footer(edition, scratch, tfs_buffer_slice(&footer), error);
    if (code == 0 && !same)
        code = finish(edition, groups->chunks.count + 1, extension, error);
    if (code == 0)
        *out = tfs_edition_retain(same ? earlier : edition);
    tfs_edition_release(edition);
    tfs_buffer_destroy(&footer);
    return code;
}

/* The first extent that ends after `offset`. The footer ends the file, so there is one. */
static const struct tfs_extent *find_offset(const struct tfs_edition *edition, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = edition->extents.count - 1; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct tfs_extent *extent = &edition->extents.items[middle];
        if (extent->offset + size_of(extent) <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return &edition->extents.items[low];
}

int tfs_edition_read(const struct tfs_edition *edition, uint64_t offset, char *data, size_t size,
                     struct tfs_error *error)
{
    for (size_t part; size > 0; offset += part, data += part, size -= part) {
        const struct tfs_extent *extent = find_offset(edition, offset);
        if (offset < MAGIC_BYTES) {
            part = TFS_MIN(size, MAGIC_BYTES - offset);
            memcpy(data, &TFS_PARQUET_MAGIC[offset], part);
        } else if (offset < extent->offset) {
            part = TFS_MIN(size, extent->offset - offset);
            memset(data, 0, part);
        } else {
            part = TFS_MIN(size, extent->offset + size_of(extent) - offset);
            TFS_TRY(tfs_piece_read(extent->piece, offset - extent->offset, data, part, error));
        }
    }
    return 0;
}
