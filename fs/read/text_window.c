#include "fs/read/text_window.h"

#include "base/file.h"
#include "base/monitor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <utlist.h>

#define NO_SEGMENT SIZE_MAX

enum {
    /* Processes that open the same version share a window, and each is at its own place. */
    MAX_STREAMS = 4,
    AHEAD_SEGMENTS_PER_THREAD = 3,
    MAX_AHEAD_SEGMENTS = 24,
    /* The kernel's requests overtake each other: one this far out of order is still in sequence. */
    DISORDER_SEGMENTS = 2,
    /* Enough for a read of 1 MiB, unless the segments are unusually small. */
    MAX_LENT_SEGMENTS = 3,
};

/* A buffer, and the task that fills it with one segment. */
struct slot {
    struct tfs_task task;
    const struct tfs_text_query *query;
    const struct tfs_text_segment *segment;
    /* The task's until it is done. */
    struct tfs_buffer text;
    struct tfs_file *file;  /* has the text in its place, or is NULL */
    struct tfs_error error; /* `code` is 0 on success */
    /* Guarded by the window's lock. */
    size_t index;        /* of the segment, or NO_SEGMENT after a failure */
    size_t users;        /* reads that are waiting for the text or copying it */
    size_t copied;       /* bytes given to reads */
    size_t budget_bytes; /* 0 if the text is to go to a file; it never changes */
    struct slot *next;
};

/* Reads that follow each other through the file. */
struct stream {
    size_t front;      /* the furthest segment that they have touched */
    size_t ahead;      /* how many segments after that to format */
    uint64_t last_use; /* 0 if there is no such stream */
};

struct tfs_text_window {
    const struct tfs_text_query *query;
    const struct tfs_text_map *map;
    struct tfs_runtime *runtime;
    size_t max_ahead;
    struct tfs_monitor lock; /* guards what follows; no task takes it */
    struct slot *slots;
    struct stream streams[MAX_STREAMS];
    uint64_t uses;
    size_t loans; /* calls of tfs_text_window_lend that have yet to return */
};

static int format_batch(void *context, struct tfs_printer *printer, const struct tfs_batch *batch,
                        struct tfs_error *error)
{
    struct slot *slot = context;
    return tfs_print_rows(printer, batch, 0, batch->rows, &slot->text, error);
}

static int format_segment(struct slot *slot, struct tfs_error *error)
{
    const struct tfs_text_query *query = slot->query;
    const struct tfs_text_segment *segment = slot->segment;
    slot->text.size = 0;
    slot->text.failed = false;
    if (tfs_buffer_reserve(&slot->text, segment->bytes) == NULL)
        return tfs_no_memory(error);

    struct tfs_scan_spec spec = query->spec;
    spec.range = segment->range;
    struct tfs_source *source;
    TFS_TRY(tfs_snapshot_scan(query->snapshot, segment->tablet_id, &spec, &source, error));
    TFS_TRY(tfs_text_query_visit(query, source, format_batch, slot, error));
    if (slot->text.size != segment->bytes)
        return tfs_fail(error, EIO,
                        "tablet %" PRIu64 ": rows measured as %" PRIu64
                        " bytes of text came to %zu",
                        segment->tablet_id, segment->bytes, slot->text.size);
    return 0;
}

static bool is_long(const struct tfs_text_segment *segment)
{
    return segment->bytes > TFS_LONG_ROW_BYTES;
}

static void drop_file(struct slot *slot)
{
    tfs_file_close(slot->file);
    slot->file = NULL;
}

/* A reader may stall for ever in the middle of a segment. On a full disk the text stays where it
 * is. */
static void move_to_file(struct slot *slot)
{
    const struct tfs_runtime *runtime = slot->query->runtime;
    struct tfs_error ignored;
    if (tfs_file_open(runtime->env, runtime->scratch_directory, TFS_OPEN_SCRATCH, &slot->file,
                      &ignored) == 0 &&
        tfs_file_write(slot->file, 0, slot->text.data, slot->text.size, &ignored) == 0)
        tfs_buffer_destroy(&slot->text);
    else
        drop_file(slot);
}

static void run_slot(struct tfs_task *task)
{
    struct slot *slot = TFS_CONTAINER(task, struct slot, task);
    const struct tfs_text_query *query = slot->query;
    struct tfs_turn turn =
        tfs_turn_take(is_long(slot->segment) ? &query->runtime->long_rows : query->scans);
    drop_file(slot);
    slot->error.code = format_segment(slot, &slot->error);
    if (slot->error.code == 0 && slot->budget_bytes == 0)
        move_to_file(slot);
    tfs_turn_end(&turn);
}

/* Only what is `needed` now may go beyond `work`, and nothing beyond `text`. */
static bool charge(struct tfs_runtime *runtime, size_t bytes, bool needed)
{
    if (!tfs_budget_try(&runtime->text, bytes))
        return false;
    if (needed)
        tfs_budget_take(&runtime->work, bytes);
    else if (!tfs_budget_try(&runtime->work, bytes)) {
        tfs_budget_release(&runtime->text, bytes);
        return false;
    }
    return true;
}

static void refund(struct tfs_runtime *runtime, size_t bytes)
{
    tfs_budget_release(&runtime->text, bytes);
    tfs_budget_release(&runtime->work, bytes);
}

static void destroy_slot(struct tfs_text_window *window, struct slot *slot)
{
    tfs_task_cancel(window->runtime->tasks, &slot->task);
    LL_DELETE(window->slots, slot);
    refund(window->runtime, slot->budget_bytes);
    tfs_buffer_destroy(&slot->text);
    drop_file(slot);
    free(slot);
}

static bool stream_covers(const struct stream *stream, size_t index, size_t ahead)
{
    return stream->last_use != 0 && index + DISORDER_SEGMENTS >= stream->front &&
           index <= stream->front + ahead;
}

/* True if no read is using the slot's text, and none is expected to. */
static bool is_spare(const struct tfs_text_window *window, const struct slot *slot)
{
    if (slot->users > 0)
        return false;
    for (size_t i = 0; slot->index != NO_SEGMENT && i < MAX_STREAMS; i++) {
        const struct stream *stream = &window->streams[i];
        bool finished = slot->index < stream->front && slot->copied >= slot->segment->bytes;
        if (stream_covers(stream, slot->index, stream->ahead) && !finished)
            return false;
    }
    return true;
}

static struct slot *find_slot(const struct tfs_text_window *window, size_t index)
{
    struct slot *slot;
    LL_SEARCH_SCALAR(window->slots, slot, index, index);
    return slot;
}

/* Frees the slot that is least likely to be missed: the idle one that lies furthest on. */
static void evict_one(struct tfs_text_window *window)
{
    struct slot *victim = NULL;
    for (struct slot *slot = window->slots; slot != NULL; slot = slot->next) {
        if (slot->users == 0 && (victim == NULL || slot->index > victim->index))
            victim = slot;
    }
    if (victim != NULL)
        destroy_slot(window, victim);
}

/* A spare slot or a new one. If memory is short, only one that is `needed` now is made. */
static struct slot *take_slot(struct tfs_text_window *window, size_t budget_bytes, bool needed)
{
    for (struct slot *slot = window->slots; slot != NULL; slot = slot->next) {
        if (slot->budget_bytes == budget_bytes && is_spare(window, slot)) {
            tfs_task_cancel(window->runtime->tasks, &slot->task);
            return slot;
        }
    }
    if (budget_bytes > 0 && !charge(window->runtime, budget_bytes, false)) {
        if (!needed)
            return NULL;
        evict_one(window);
        budget_bytes = charge(window->runtime, budget_bytes, true) ? budget_bytes : 0;
    }
    struct slot *slot = calloc(1, sizeof *slot);
    if (slot == NULL) {
        refund(window->runtime, budget_bytes);
        return NULL;
    }
    slot->task.run = run_slot;
    slot->query = window->query;
    slot->budget_bytes = budget_bytes;
    LL_PREPEND(window->slots, slot);
    return slot;
}

/* The slot that has the segment or will have it. NULL if there is no memory for one. */
static struct slot *request(struct tfs_text_window *window, size_t index, bool needed)
{
    struct slot *slot = find_slot(window, index);
    if (slot != NULL)
        return slot;
    const struct tfs_text_segment *segment = &window->map->segments.items[index];
    size_t budget_bytes = is_long(segment) ? 0 : TFS_MAX(segment->bytes, TFS_TEXT_SEGMENT_BYTES);
    slot = take_slot(window, budget_bytes, needed);
    if (slot == NULL)
        return NULL;
    slot->index = index;
    slot->segment = segment;
    slot->copied = 0;
    tfs_task_submit(window->runtime->tasks, &slot->task);
    return slot;
}

/* Moves on the stream that a read of this segment continues, or begins one. A stream looks ahead
 * only once it has left its first segment, so `head` and `tail` format nothing in vain. */
static const struct stream *track(struct tfs_text_window *window, size_t index)
{
    struct stream *stream = NULL;
    struct stream *oldest = &window->streams[0];
    for (struct stream *each = window->streams; each < window->streams + MAX_STREAMS; each++) {
        bool covers = stream_covers(each, index, DISORDER_SEGMENTS);
        if (covers && (stream == NULL || each->last_use > stream->last_use))
            stream = each;
        if (each->last_use < oldest->last_use)
            oldest = each;
    }
    if (stream == NULL) {
        stream = oldest;
        *stream = (struct stream){.front = index};
    } else if (index > stream->front) {
        stream->front = index;
        stream->ahead = TFS_MIN(2 * stream->ahead + 1, window->max_ahead);
    }
    stream->last_use = ++window->uses;
    return stream;
}

static void format_ahead(struct tfs_text_window *window, const struct stream *stream)
{
    size_t last = TFS_MIN(stream->front + stream->ahead, window->map->segments.count - 1);
    for (size_t index = stream->front + 1; index <= last; index++) {
        const struct tfs_text_segment *segment = &window->map->segments.items[index];
        if (is_long(segment) || (segment->text == NULL && request(window, index, false) == NULL))
            return;
    }
}

/* One is kept, so that a steady reader allocates nothing. */
static void drop_spares(struct tfs_text_window *window)
{
    size_t spares = 0;
    for (struct slot *slot = window->slots, *next; slot != NULL; slot = next) {
        next = slot->next;
        if (is_spare(window, slot) && ++spares > 1)
            destroy_slot(window, slot);
    }
}

static struct slot *acquire(struct tfs_text_window *window, size_t index)
{
    tfs_lock(&window->lock);
    const struct stream *stream = track(window, index);
    struct slot *slot = request(window, index, true);
    if (slot != NULL) {
        slot->users++;
        format_ahead(window, stream);
        drop_spares(window);
    }
    tfs_unlock(&window->lock);
    return slot;
}

static void release(struct tfs_text_window *window, struct slot *slot, size_t copied)
{
    if (slot == NULL)
        return;
    tfs_lock(&window->lock);
    slot->users--;
    slot->copied += copied;
    /* The cause may pass, so the next read tries again. */
    if (slot->error.code != 0)
        slot->index = NO_SEGMENT;
    tfs_unlock(&window->lock);
}

/* Gives as much of a range as lies in its first segment, and copies that to `copy` unless it is
 * NULL. A part that is in a file has no address. Even on failure, `slot` must be released. */
static int find_part(struct tfs_text_window *window, uint64_t offset, size_t size, char *copy,
                     struct slot **slot, struct iovec *part, struct tfs_error *error)
{
    size_t index = tfs_text_map_find(window->map, offset);
    const struct tfs_text_segment *segment = &window->map->segments.items[index];
    size_t start = offset - segment->offset;
    char *text = segment->text;
    *part = (struct iovec){.iov_len = TFS_MIN(size, segment->bytes - start)};
    *slot = NULL;
    if (text == NULL) {
        if ((*slot = acquire(window, index)) == NULL)
            return tfs_no_memory(error);
        tfs_task_wait(window->runtime->tasks, &(*slot)->task);
        if ((*slot)->error.code != 0) {
            *error = (*slot)->error;
            return tfs_error_code(error);
        }
        if ((*slot)->file != NULL)
            return copy == NULL ? 0
                                : tfs_file_read((*slot)->file, start, copy, part->iov_len, error);
        text = (*slot)->text.data;
    }
    part->iov_base = text + start;
    if (copy != NULL)
        memcpy(copy, part->iov_base, part->iov_len);
    return 0;
}

int tfs_text_window_read(struct tfs_text_window *window, uint64_t offset, char *data, size_t size,
                         struct tfs_error *error)
{
    int code = 0;
    struct iovec part;
    for (size_t done = 0; code == 0 && done < size; done += part.iov_len) {
        struct slot *slot;
        code = find_part(window, offset + done, size - done, data + done, &slot, &part, error);
        release(window, slot, part.iov_len);
    }
    return code;
}

int tfs_text_window_lend(struct tfs_text_window *window, uint64_t offset, size_t size,
                         tfs_borrower *borrow, void *context, struct tfs_error *error)
{
    size_t first = tfs_text_map_find(window->map, offset);
    if (tfs_text_map_find(window->map, offset + size - 1) - first >= MAX_LENT_SEGMENTS)
        return ENOTSUP;
    struct slot *slots[MAX_LENT_SEGMENTS];
    struct iovec parts[MAX_LENT_SEGMENTS];
    int count = 0;
    int code = 0;
    tfs_lock(&window->lock);
    window->loans++;
    tfs_unlock(&window->lock);
    for (size_t done = 0; code == 0 && done < size; done += parts[count++].iov_len)
        code = find_part(window, offset + done, size - done, NULL, &slots[count], &parts[count],
                         error);
    /* By now all are ready, so the caller's copy does not lie half filled while it waits. */
    for (int i = 0; code == 0 && i < count; i++)
        code = parts[i].iov_base == NULL ? ENOTSUP : 0;
    if (code == 0)
        borrow(context, parts, count);
    for (int i = 0; i < count; i++)
        release(window, slots[i], code == 0 ? parts[i].iov_len : 0);
    tfs_lock(&window->lock);
    if (--window->loans == 0)
        tfs_wake_all(&window->lock);
    tfs_unlock(&window->lock);
    return code;
}

int tfs_text_window_create(const struct tfs_text_query *query, const struct tfs_text_map *map,
                           struct tfs_text_window **out, struct tfs_error *error)
{
    struct tfs_text_window *window = calloc(1, sizeof *window);
    if (window == NULL)
        return tfs_no_memory(error);
    window->query = query;
    window->map = map;
    window->runtime = query->runtime;
    size_t ahead = AHEAD_SEGMENTS_PER_THREAD * tfs_tasks_width(query->runtime->tasks);
    window->max_ahead = TFS_MIN(ahead, (size_t)MAX_AHEAD_SEGMENTS);
    tfs_monitor_init(&window->lock, query->runtime->env);
    *out = window;
    return 0;
}

void tfs_text_window_destroy(struct tfs_text_window *window)
{
    if (window == NULL)
        return;
    tfs_lock(&window->lock);
    while (window->loans > 0)
        tfs_wait(&window->lock);
    tfs_unlock(&window->lock);
    while (window->slots != NULL)
        destroy_slot(window, window->slots);
    free(window);
}
