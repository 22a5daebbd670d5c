#include "engine/bulk/run_file.h"

#include "base/frame.h"
#include "column/batch_codec.h"
#include "column/key.h"

#include <stdlib.h>

/* The system takes a noticeable time to free a file of this size. */
#define SLOW_CLOSE_BYTES (64 * TFS_MIB)

enum {
    EXTENTS_PER_SET = 32,
    ALL_PARTS = TFS_WITH_OPERATIONS | TFS_WITH_LINES | TFS_WITH_KEYS,
    STORED_PARTS = TFS_WITH_OPERATIONS | TFS_WITH_LINES,
    PARTS_BYTES_PER_ROW = sizeof(uint8_t) + sizeof(uint64_t) + sizeof(struct tfs_slice)
};

int tfs_run_file_open(struct tfs_run_file *spool, struct tfs_error *error)
{
    struct tfs_runtime *runtime = spool->runtime;
    return tfs_file_open(runtime->env, runtime->scratch_directory, TFS_OPEN_SCRATCH, &spool->file,
                         error);
}

static void close_file(void *file)
{
    tfs_file_close(file);
}

void tfs_run_file_close(struct tfs_run_file *spool)
{
    if (spool->size >= SLOW_CLOSE_BYTES)
        tfs_tasks_hand_off(spool->runtime->tasks, close_file, spool->file);
    else
        tfs_file_close(spool->file);
}

/* One set being written, an extent to a thread. */
struct writing {
    struct tfs_run_file *spool;
    const struct tfs_row_set *set;
    size_t extent_rows;
    size_t chunk_rows;
    struct tfs_run_extent *extents;
};

struct extent_writer {
    struct tfs_batch *chunk;
    struct tfs_buffer bytes;
    struct tfs_buffer index;
};

static void put_chunk(struct extent_writer *writer, struct tfs_slice first_key)
{
    const struct tfs_batch *chunk = writer->chunk;
    size_t start = tfs_frame_begin(&writer->bytes);
    tfs_batch_encode_tightly(&writer->bytes, chunk);
    tfs_frame_end(&writer->bytes, start);

    size_t extra_bytes_per_row =
        chunk->vector_count + first_key.size + PARTS_BYTES_PER_ROW + TFS_SORT_BYTES_PER_ROW;
    tfs_buffer_put_varint(&writer->index, writer->bytes.size - start);
    tfs_buffer_put_varint(&writer->index, chunk->rows);
    tfs_buffer_put_varint(&writer->index, tfs_batch_row_bytes(chunk, 0, chunk->rows) +
                                              chunk->rows * extra_bytes_per_row +
                                              chunk->vector_count * sizeof *chunk->vectors);
    tfs_buffer_put_varint(&writer->index, chunk->lines[0]);
    tfs_buffer_put_slice(&writer->index, first_key);
}

static void put_chunks(const struct writing *writing, struct extent_writer *writer, size_t start,
                       size_t end)
{
    const struct tfs_batch *const *batches = tfs_row_set_batches(writing->set);
    struct tfs_batch *chunk = writer->chunk;
    size_t limit_bytes = writing->spool->chunk_bytes;
    for (size_t wanted = chunk->capacity; start < end; start += chunk->rows) {
        const struct tfs_row_ref *refs = writing->set->refs + start;
        chunk->rows = 0;
        tfs_batch_gather(chunk, batches, refs, TFS_MIN(wanted, end - start));
        if (tfs_batch_row_bytes(chunk, 0, chunk->rows) > limit_bytes)
            chunk->rows = tfs_batch_rows_within(chunk, 0, chunk->rows, limit_bytes);
        put_chunk(writer, batches[refs->batch]->keys[refs->row]);
        /* Where rows are long, most of a full gather would be thrown away. */
        wanted = TFS_MIN(2 * chunk->rows, chunk->capacity);
    }
}

static int store_extent(struct tfs_run_file *spool, struct extent_writer *writer,
                        struct tfs_run_extent *extent, struct tfs_error *error)
{
    struct tfs_buffer *bytes = &writer->bytes;
    TFS_TRY(tfs_buffer_check(&writer->index, error));
    extent->chunk_bytes = tfs_frame_begin(bytes);
    tfs_buffer_put(bytes, writer->index.data, writer->index.size);
    tfs_frame_end(bytes, extent->chunk_bytes);
    TFS_TRY(tfs_buffer_check(bytes, error));
    extent->index_bytes = bytes->size - extent->chunk_bytes;
    extent->offset = atomic_fetch_add(&spool->size, bytes->size);
    return tfs_file_write(spool->file, extent->offset, bytes->data, bytes->size, error);
}

static int write_extent(void *context, size_t index, struct tfs_error *error)
{
    const struct writing *writing = context;
    struct extent_writer writer = {0};
    TFS_TRY(tfs_batch_create_like(writing->set->batches.items[0], writing->chunk_rows, STORED_PARTS,
                                  &writer.chunk, error));
    size_t start = index * writing->extent_rows;
    put_chunks(writing, &writer, start, TFS_MIN(start + writing->extent_rows, writing->set->rows));
    int code = store_extent(writing->spool, &writer, &writing->extents[index], error);
    tfs_batch_destroy(writer.chunk);
    tfs_buffer_destroy(&writer.bytes);
    tfs_buffer_destroy(&writer.index);
    return code;
}

static size_t divide_up(size_t total, size_t part)
{
    return (total + part - 1) / part;
}

int tfs_run_file_write(struct tfs_run_file *spool, const struct tfs_row_set *set,
                       struct tfs_run *run, struct tfs_error *error)
{
    size_t least_row_bytes = sizeof(int64_t) * set->batches.items[0]->vector_count;
    size_t chunk_rows =
        TFS_MIN(divide_up(spool->chunk_bytes, least_row_bytes), (size_t)TFS_CHUNK_ROWS);
    size_t extent_rows = divide_up(set->rows, EXTENTS_PER_SET * chunk_rows) * chunk_rows;
    size_t count = divide_up(set->rows, extent_rows);
    TFS_TRY(TFS_RESERVE(&run->extents, count, error));
    struct writing writing = {spool, set, extent_rows, chunk_rows,
                              run->extents.items + run->extents.count};
    TFS_TRY(tfs_tasks_for_each(spool->runtime->tasks, count, count, write_extent, &writing, error));
    run->extents.count += count;
    return 0;
}

/* Reads a frame into `buffer`, and points `payload` at what it holds. */
static int read_frame(const struct tfs_run_file *spool, uint64_t offset, size_t size,
                      struct tfs_buffer *buffer, struct tfs_cursor *payload,
                      struct tfs_error *error)
{
    char *room = tfs_buffer_reserve(buffer, size);
    if (room == NULL)
        return tfs_no_memory(error);
    TFS_TRY(tfs_file_read(spool->file, offset, room, size, error));
    struct tfs_cursor frame = tfs_cursor_of((struct tfs_slice){room, size});
    struct tfs_slice bytes;
    if (!tfs_frame_read(&frame, &bytes))
        return tfs_fail(error, EIO, "a scratch file of sorted rows in %s is damaged",
                        spool->runtime->scratch_directory);
    *payload = tfs_cursor_of(bytes);
    return 0;
}

int tfs_run_file_read(const struct tfs_run_file *spool, const struct tfs_chunk *chunk,
                      struct tfs_batch **out, struct tfs_error *error)
{
    struct tfs_buffer buffer = {0};
    struct tfs_cursor payload;
    struct tfs_batch *batch = NULL;
    int code = read_frame(spool, chunk->offset, chunk->stored_bytes, &buffer, &payload, error);
    if (code == 0)
        code = tfs_batch_decode(&payload, ALL_PARTS, &batch, error);
    tfs_buffer_destroy(&buffer);
    if (code == 0)
        code = tfs_keys_encode(spool->schema, batch, error);
    if (code != 0) {
        tfs_batch_destroy(batch);
        return code;
    }
    *out = batch;
    return 0;
}

void tfs_run_file_discard(struct tfs_run_file *spool, struct tfs_run *run)
{
    /* If this fails, the space comes back when the file is closed. */
    struct tfs_error ignored;
    for (size_t i = 0; i < run->extents.count; i++) {
        struct tfs_run_extent extent = run->extents.items[i];
        (void)tfs_file_punch(spool->file, extent.offset, extent.chunk_bytes + extent.index_bytes,
                             &ignored);
    }
    free(run->extents.items);
    *run = (struct tfs_run){0};
}

int tfs_run_step(const struct tfs_run_file *spool, struct tfs_run_cursor *cursor,
                 struct tfs_error *error)
{
    uint64_t offset = cursor->chunk.offset + cursor->chunk.stored_bytes;
    cursor->chunk = (struct tfs_chunk){0};
    if (cursor->entries.left == 0) {
        if (cursor->next_extent == cursor->run->extents.count)
            return 0;
        struct tfs_run_extent extent = cursor->run->extents.items[cursor->next_extent++];
        offset = extent.offset;
        TFS_TRY(read_frame(spool, offset + extent.chunk_bytes, extent.index_bytes, &cursor->index,
                           &cursor->entries, error));
    }
    cursor->chunk.offset = offset;
    cursor->chunk.stored_bytes = tfs_cursor_varint(&cursor->entries);
    cursor->chunk.rows = tfs_cursor_varint(&cursor->entries);
    cursor->chunk.memory_bytes = tfs_cursor_varint(&cursor->entries);
    cursor->first.line = tfs_cursor_varint(&cursor->entries);
    cursor->first.key = tfs_cursor_slice(&cursor->entries);
    return tfs_cursor_check(&cursor->entries, "the index of a run of sorted rows", error);
}
