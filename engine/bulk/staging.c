#include "engine/bulk/staging.h"

#include <inttypes.h>
#include <stdlib.h>

int tfs_staging_create(struct tfs_env *env, struct tfs_batch_id id, bool logged,
                       struct tfs_staging **out, struct tfs_error *error)
{
    struct tfs_staging *staging = calloc(1, sizeof *staging);
    if (staging == NULL)
        return tfs_no_memory(error);
    staging->id = id;
    staging->logged = staging->kept = logged;
    staging->references = 1;
    staging->renewed_us = env->monotonic_us(env);
    tfs_monitor_init(&staging->lock, env);
    *out = staging;
    return 0;
}

struct tfs_staging *tfs_staging_retain(struct tfs_staging *staging)
{
    tfs_reference_add(&staging->references);
    return staging;
}

static void destroy_arrival(struct tfs_arrival *arrival)
{
    tfs_rowset_release(arrival->group.rowset);
    tfs_buffer_destroy(&arrival->written);
}

void tfs_staging_release(struct tfs_staging *staging)
{
    if (staging == NULL || !tfs_reference_drop(&staging->references))
        return;
    for (size_t i = 0; i < staging->arrivals.count; i++)
        destroy_arrival(&staging->arrivals.items[i]);
    free(staging->arrivals.items);
    tfs_staged_release(staging->sealed);
    free(staging);
}

/* Takes the arrival, even on failure. */
static int add_arrival(struct tfs_staging *staging, struct tfs_arrival arrival,
                       struct tfs_error *error)
{
    int code = tfs_buffer_check(&arrival.written, error);
    if (code == 0)
        code = TFS_PUSH(&staging->arrivals, arrival, error);
    if (code != 0) {
        destroy_arrival(&arrival);
        return code;
    }
    staging->expected_pieces += arrival.written.size;
    for (size_t i = 0; i < arrival.written.size; i++)
        staging->written_pieces += arrival.written.data[i] != 0;
    tfs_staged_release(staging->sealed);
    staging->sealed = NULL;
    return 0;
}

int tfs_staging_restore(struct tfs_staging *staging, struct tfs_staged_group group,
                        struct tfs_slice written, struct tfs_error *error)
{
    struct tfs_arrival arrival = {.group = group};
    tfs_buffer_put(&arrival.written, written.data, written.size);
    return add_arrival(staging, arrival, error);
}

static int allocate_parts(struct tfs_site *site, const struct tfs_image_piece *piece,
                          struct tfs_rowset *rowset, struct tfs_error *error)
{
    for (size_t i = 0; i < piece->parts.count; i++) {
        const struct tfs_piece_part *wanted = &piece->parts.items[i];
        struct tfs_block_label label = {site->table_id, site->tablet_id, rowset->id,
                                        tfs_part_name(wanted->kind)};
        struct tfs_part part = {.column_id = wanted->column_id};
        TFS_TRY(tfs_blocks_allocate(site->blocks, wanted->bytes, &label, &part.block, error));
        TFS_TRY(tfs_parts_take(&rowset->parts[wanted->kind], part, error));
    }
    return 0;
}

static int begin_group(struct tfs_staging *staging, struct tfs_site *site,
                       const struct tfs_image_piece *piece, struct tfs_error *error)
{
    struct tfs_arrival arrival = {
        .group = {.number = piece->number, .operation = piece->operation}};
    TFS_TRY(tfs_rowset_create(tfs_site_new_id(site), piece->rows, piece->min_key, piece->max_key,
                              &arrival.group.rowset, error));
    arrival.group.rowset->schema_version = piece->schema_version;
    int code = allocate_parts(site, piece, arrival.group.rowset, error);
    if (code != 0) {
        destroy_arrival(&arrival);
        return code;
    }
    for (size_t i = 0; i < piece->count; i++)
        tfs_buffer_put_u8(&arrival.written, 0);
    return add_arrival(staging, arrival, error);
}

static bool piece_fits(const struct tfs_arrival *arrival, const struct tfs_image_piece *piece)
{
    size_t seen[TFS_PART_KINDS] = {0};
    for (size_t i = 0; i < piece->parts.count; i++) {
        const struct tfs_piece_part *part = &piece->parts.items[i];
        const tfs_parts *parts = &arrival->group.rowset->parts[part->kind];
        size_t at = seen[part->kind]++;
        if (at >= parts->count || tfs_block_place(parts->items[at].block)->length != part->bytes)
            return false;
    }
    return arrival->written.size == piece->count && arrival->group.rowset->rows == piece->rows;
}

/* With `lock`. */
static int find_group(struct tfs_staging *staging, struct tfs_site *site,
                      const struct tfs_image_piece *piece, size_t *position,
                      struct tfs_error *error)
{
    for (*position = staging->arrivals.count; (*position)-- > 0;) {
        const struct tfs_arrival *arrival = &staging->arrivals.items[*position];
        if (arrival->group.number != piece->number)
            continue;
        return piece_fits(arrival, piece)
                   ? 0
                   : tfs_fail(error, EINVAL, "two pieces of the batch contradict each other");
    }
    *position = staging->arrivals.count;
    return begin_group(staging, site, piece, error);
}

static int write_piece(const struct tfs_rowset *rowset, const struct tfs_image_piece *piece,
                       struct tfs_error *error)
{
    size_t seen[TFS_PART_KINDS] = {0};
    uint64_t skip = piece->index * TFS_PIECE_BYTES;
    struct tfs_cursor bytes = tfs_cursor_of(piece->bytes);
    for (size_t i = 0; i < piece->parts.count && bytes.left > 0; i++) {
        const struct tfs_piece_part *part = &piece->parts.items[i];
        struct tfs_block *block = rowset->parts[part->kind].items[seen[part->kind]++].block;
        uint64_t start = TFS_MIN(skip, part->bytes);
        skip -= start;
        struct tfs_slice stretch =
            tfs_cursor_bytes(&bytes, TFS_MIN(bytes.left, part->bytes - start));
        if (stretch.size > 0)
            TFS_TRY(tfs_block_write(block, start, stretch, error));
    }
    return 0;
}

/* With `lock`, which it gives up while it writes. */
static int take_piece(struct tfs_staging *staging, struct tfs_site *site,
                      const struct tfs_image_piece *piece, struct tfs_error *error)
{
    size_t position;
    TFS_TRY(find_group(staging, site, piece, &position, error));
    const struct tfs_rowset *rowset = staging->arrivals.items[position].group.rowset;
    char *written = &staging->arrivals.items[position].written.data[piece->index];
    if (*written != 0)
        return 0;
    tfs_unlock(&staging->lock);
    int code = write_piece(rowset, piece, error);
    tfs_lock(&staging->lock);
    TFS_TRY(code);
    staging->written_pieces += *written == 0;
    *written = 1;
    return 0;
}

int tfs_staging_add(struct tfs_staging *staging, struct tfs_site *site, struct tfs_slice piece,
                    struct tfs_error *error)
{
    struct tfs_image_piece decoded;
    int code = tfs_image_piece_decode(piece, &decoded, error);
    if (code == 0) {
        tfs_lock(&staging->lock);
        code = take_piece(staging, site, &decoded, error);
        tfs_unlock(&staging->lock);
    }
    tfs_image_piece_destroy(&decoded);
    return code;
}

/* With `lock`. */
static int seal(struct tfs_staging *staging, struct tfs_runtime *runtime,
                const struct tfs_schema *schema, struct tfs_error *error)
{
    struct tfs_staged *staged = NULL;
    int code = tfs_staged_create(staging->id, &staged, error);
    for (size_t i = 0; code == 0 && i < staging->arrivals.count; i++) {
        struct tfs_staged_group group = staging->arrivals.items[i].group;
        tfs_rowset_retain(group.rowset);
        code = tfs_staged_add(staged, group, error);
    }
    if (code == 0)
        code = tfs_staged_seal(staged, runtime, schema, error);
    tfs_staged_release(code == 0 ? staging->sealed : staged);
    if (code == 0)
        staging->sealed = staged;
    return code;
}

int tfs_staging_seal(struct tfs_staging *staging, uint64_t pieces, struct tfs_runtime *runtime,
                     const struct tfs_schema *schema, struct tfs_staged **out,
                     struct tfs_error *error)
{
    int code = 0;
    tfs_lock(&staging->lock);
    if (staging->written_pieces != pieces || staging->expected_pieces != pieces)
        code = tfs_fail(error, ECANCELED,
                        "the tablet has %" PRIu64 " of the batch's %" PRIu64
                        " pieces, after a restart or a long pause; write the batch again",
                        staging->written_pieces, pieces);
    else if (staging->sealed == NULL || staging->sealed->keys->schema->version < schema->version)
        code = seal(staging, runtime, schema, error);
    if (code == 0)
        *out = tfs_staged_retain(staging->sealed);
    tfs_unlock(&staging->lock);
    return code;
}

struct tfs_staging *tfs_stagings_find(const tfs_stagings *stagings, struct tfs_batch_id id)
{
    for (size_t i = 0; i < stagings->count; i++) {
        if (tfs_batch_id_equal(stagings->items[i]->id, id))
            return stagings->items[i];
    }
    return NULL;
}

int tfs_stagings_add(tfs_stagings *stagings, struct tfs_staging *staging, struct tfs_error *error)
{
    TFS_TRY(TFS_PUSH(stagings, staging, error));
    tfs_staging_retain(staging);
    return 0;
}

void tfs_stagings_remove(tfs_stagings *stagings, struct tfs_batch_id id)
{
    for (size_t i = stagings->count; i-- > 0;) {
        if (tfs_batch_id_equal(stagings->items[i]->id, id)) {
            tfs_staging_release(stagings->items[i]);
            stagings->items[i] = stagings->items[--stagings->count];
        }
    }
}

void tfs_stagings_destroy(tfs_stagings *stagings)
{
    for (size_t i = 0; i < stagings->count; i++)
        tfs_staging_release(stagings->items[i]);
    free(stagings->items);
    *stagings = (tfs_stagings){0};
}
