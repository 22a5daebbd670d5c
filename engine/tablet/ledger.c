#include "engine/tablet/ledger.h"

#include <stdlib.h>

int tfs_promises_add(tfs_promises *promises, struct tfs_promise promise, struct tfs_slice bytes,
                     struct tfs_error *error)
{
    TFS_TRY(TFS_RESERVE(promises, 1, error));
    tfs_buffer_put(&promise.bytes, bytes.data, bytes.size);
    TFS_TRY(tfs_buffer_check(&promise.bytes, error));
    promises->items[promises->count++] = promise;
    return 0;
}

const struct tfs_promise *tfs_promises_find(const tfs_promises *promises,
                                            struct tfs_batch_id batch_id)
{
    for (size_t i = 0; i < promises->count; i++) {
        if (tfs_batch_id_equal(promises->items[i].batch_id, batch_id))
            return &promises->items[i];
    }
    return NULL;
}

void tfs_promises_remove(tfs_promises *promises, struct tfs_batch_id batch_id)
{
    for (size_t i = promises->count; i-- > 0;) {
        if (tfs_batch_id_equal(promises->items[i].batch_id, batch_id)) {
            tfs_buffer_destroy(&promises->items[i].bytes);
            promises->items[i] = promises->items[--promises->count];
        }
    }
}

static void destroy_promises(tfs_promises *promises)
{
    for (size_t i = 0; i < promises->count; i++)
        tfs_buffer_destroy(&promises->items[i].bytes);
    free(promises->items);
}

void tfs_ledger_destroy(struct tfs_ledger *ledger)
{
    destroy_promises(&ledger->prepared);
    destroy_promises(&ledger->decisions);
    tfs_results_destroy(&ledger->results);
    *ledger = (struct tfs_ledger){0};
}

bool tfs_ledger_recall(const struct tfs_ledger *ledger, struct tfs_batch_id batch_id,
                       uint64_t since, struct tfs_verdict *verdict)
{
    const struct tfs_promise *promise = tfs_promises_find(&ledger->prepared, batch_id);
    verdict->prepared = promise != NULL;
    verdict->version = verdict->skipped = 0;
    verdict->refusal.code = 0;
    if (promise == NULL)
        promise = tfs_promises_find(&ledger->decisions, batch_id);
    if (promise != NULL) {
        verdict->version = promise->version;
        verdict->skipped = promise->skipped;
        return true;
    }
    const struct tfs_result *result = tfs_results_find(&ledger->results, batch_id, since);
    if (result != NULL) {
        verdict->version = result->version;
        verdict->skipped = result->skipped;
        if (result->code != 0)
            tfs_error_set(&verdict->refusal, result->code, "%s", result->message);
        return true;
    }
    if (since == 0 || since >= ledger->results.forgotten)
        return false;
    tfs_error_set(&verdict->refusal, TFS_FORGOTTEN,
                  "the batch was first sent so long ago that whether it was committed is no "
                  "longer known; read the table to find out");
    return true;
}

uint64_t tfs_ledger_undecided(const struct tfs_ledger *ledger)
{
    uint64_t lowest = TFS_LATEST;
    for (size_t i = 0; i < ledger->prepared.count; i++)
        lowest = TFS_MIN(lowest, ledger->prepared.items[i].version);
    return lowest;
}

static void put_promises(struct tfs_buffer *out, const tfs_promises *promises)
{
    tfs_buffer_put_varint(out, promises->count);
    for (size_t i = 0; i < promises->count; i++) {
        const struct tfs_promise *promise = &promises->items[i];
        tfs_batch_id_put(out, promise->batch_id);
        tfs_buffer_put_varint(out, promise->version);
        tfs_buffer_put_varint(out, promise->skipped);
        tfs_buffer_put_slice(out, tfs_buffer_slice(&promise->bytes));
    }
}

void tfs_ledger_encode(struct tfs_buffer *out, const struct tfs_ledger *ledger)
{
    tfs_buffer_put_varint(out, ledger->clock);
    tfs_buffer_put_varint(out, ledger->bound);
    put_promises(out, &ledger->prepared);
    put_promises(out, &ledger->decisions);
    tfs_results_encode(out, &ledger->results);
}

static int get_promises(struct tfs_cursor *cursor, tfs_promises *promises, struct tfs_error *error)
{
    for (size_t left = tfs_cursor_count(cursor); left > 0 && !cursor->failed; left--) {
        struct tfs_promise promise = {.batch_id = tfs_batch_id_get(cursor)};
        promise.version = tfs_cursor_varint(cursor);
        promise.skipped = tfs_cursor_varint(cursor);
        TFS_TRY(tfs_promises_add(promises, promise, tfs_cursor_slice(cursor), error));
    }
    return 0;
}

int tfs_ledger_decode(struct tfs_slice bytes, struct tfs_ledger *ledger, struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(bytes);
    ledger->clock = tfs_cursor_varint(&cursor);
    ledger->bound = tfs_cursor_varint(&cursor);
    TFS_TRY(get_promises(&cursor, &ledger->prepared, error));
    TFS_TRY(get_promises(&cursor, &ledger->decisions, error));
    TFS_TRY(tfs_results_decode(&cursor, &ledger->results, error));
    return tfs_cursor_check(&cursor, "the manifest's ledger", error);
}
