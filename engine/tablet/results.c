#include "engine/tablet/results.h"

#include <stdlib.h>

/* Every replica must drop the same results, so these are part of the log's meaning. For that reason
 * too a refusal weighs as much as the longest message, whatever its own words. */
#define MAX_AGE_US (300 * (uint64_t)TFS_SECOND_US)
enum {
    MAX_WEIGHT = 32768,
    REFUSAL_WEIGHT = 16
};

void tfs_results_destroy(struct tfs_results *results)
{
    for (size_t i = results->first; i < results->list.count; i++)
        free(results->list.items[i].message);
    free(results->list.items);
    *results = (struct tfs_results){0};
}

static size_t weight_of(const struct tfs_result *result)
{
    return result->code != 0 ? REFUSAL_WEIGHT : 1;
}

static int append(struct tfs_results *results, struct tfs_result result, struct tfs_slice message,
                  struct tfs_error *error)
{
    TFS_TRY(TFS_RESERVE(&results->list, 1, error));
    result.message = result.code != 0 ? strndup(message.data, message.size) : NULL;
    if (result.code != 0 && result.message == NULL)
        return tfs_no_memory(error);
    results->list.items[results->list.count++] = result;
    results->weight += weight_of(&result);
    return 0;
}

static void drop_old(struct tfs_results *results, uint64_t clock)
{
    struct tfs_result *items = results->list.items;
    while (results->weight > MAX_WEIGHT || clock - items[results->first].clock > MAX_AGE_US) {
        struct tfs_result *oldest = &items[results->first++];
        results->forgotten = oldest->clock;
        results->weight -= weight_of(oldest);
        free(oldest->message);
    }
    if (results->first > results->list.count / 4) {
        results->list.count -= results->first;
        memmove(items, items + results->first, results->list.count * sizeof *items);
        results->first = 0;
    }
}

int tfs_results_add(struct tfs_results *results, struct tfs_result result,
                    const struct tfs_error *refusal, struct tfs_error *error)
{
    result.code = refusal != NULL ? refusal->code : 0;
    TFS_TRY(append(results, result, tfs_slice_of(refusal != NULL ? refusal->message : ""), error));
    drop_old(results, result.clock);
    return 0;
}

const struct tfs_result *tfs_results_find(const struct tfs_results *results,
                                          struct tfs_batch_id batch_id, uint64_t since)
{
    for (size_t i = results->list.count; i-- > results->first;) {
        const struct tfs_result *result = &results->list.items[i];
        if (result->clock <= since)
            break;
        if (tfs_batch_id_equal(result->batch_id, batch_id))
            return result;
    }
    return NULL;
}

void tfs_results_encode(struct tfs_buffer *out, const struct tfs_results *results)
{
    uint64_t clock = results->forgotten;
    tfs_buffer_put_varint(out, clock);
    tfs_buffer_put_varint(out, results->list.count - results->first);
    for (size_t i = results->first; i < results->list.count; i++) {
        const struct tfs_result *result = &results->list.items[i];
        tfs_batch_id_put(out, result->batch_id);
        tfs_buffer_put_varint(out, result->clock - clock);
        clock = result->clock;
        tfs_buffer_put_varint(out, (uint64_t)result->code);
        if (result->code != 0) {
            tfs_buffer_put_slice(out, tfs_slice_of(result->message));
        } else {
            tfs_buffer_put_varint(out, clock - result->version);
            tfs_buffer_put_varint(out, result->skipped);
        }
    }
}

int tfs_results_decode(struct tfs_cursor *cursor, struct tfs_results *results,
                       struct tfs_error *error)
{
    uint64_t clock = results->forgotten = tfs_cursor_varint(cursor);
    for (size_t left = tfs_cursor_count(cursor); left > 0 && !cursor->failed; left--) {
        struct tfs_result result = {.batch_id = tfs_batch_id_get(cursor)};
        struct tfs_slice message = {0};
        result.clock = clock += tfs_cursor_varint(cursor);
        result.code = (int)tfs_cursor_varint(cursor);
        if (result.code != 0) {
            message = tfs_cursor_slice(cursor);
        } else {
            result.version = clock - tfs_cursor_varint(cursor);
            result.skipped = tfs_cursor_varint(cursor);
        }
        TFS_TRY(append(results, result, message, error));
    }
    return 0;
}
