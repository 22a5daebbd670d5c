#include "engine/tablet/ledger.h"

#include <stdlib.h>

void tfs_ledger_destroy(struct tfs_ledger *ledger)
{
    for (size_t i = 0; i < ledger->prepared.count; i++)
        tfs_buffer_destroy(&ledger->prepared.items[i].entry);
    free(ledger->prepared.items);
    free(ledger->decisions.items);
    *ledger = (struct tfs_ledger){0};
}

int tfs_ledger_prepare(struct tfs_ledger *ledger, struct tfs_batch_id batch_id, uint64_t decider,
                       uint64_t version, struct tfs_slice entry, struct tfs_error *error)
{
    struct tfs_prepared prepared = {batch_id, decider, version, {0}};
    TFS_TRY(TFS_RESERVE(&ledger->prepared, 1, error));
    tfs_buffer_put(&prepared.entry, entry.data, entry.size);
    TFS_TRY(tfs_buffer_check(&prepared.entry, error));
    ledger->prepared.items[ledger->prepared.count++] = prepared;
    return 0;
}

const struct tfs_prepared *tfs_ledger_prepared(const struct tfs_ledger *ledger,
                                               struct tfs_batch_id batch_id)
{
    for (size_t i = 0; i < ledger->prepared.count; i++) {
        if (tfs_batch_id_equal(ledger->prepared.items[i].batch_id, batch_id))
            return &ledger->prepared.items[i];
    }
    return NULL;
}

uint64_t tfs_ledger_decision(const struct tfs_ledger *ledger, struct tfs_batch_id batch_id)
{
    for (size_t i = 0; i < ledger->decisions.count; i++) {
        if (tfs_batch_id_equal(ledger->decisions.items[i].batch_id, batch_id))
            return ledger->decisions.items[i].version;
    }
    return 0;
}

void tfs_ledger_forget(struct tfs_ledger *ledger, struct tfs_batch_id batch_id)
{
    for (size_t i = ledger->prepared.count; i-- > 0;) {
        struct tfs_prepared *prepared = &ledger->prepared.items[i];
        if (tfs_batch_id_equal(prepared->batch_id, batch_id)) {
            tfs_buffer_destroy(&prepared->entry);
            *prepared = ledger->prepared.items[--ledger->prepared.count];
        }
    }
    for (size_t i = ledger->decisions.count; i-- > 0;) {
        if (tfs_batch_id_equal(ledger->decisions.items[i].batch_id, batch_id))
            ledger->decisions.items[i] = ledger->decisions.items[--ledger->decisions.count];
    }
}

bool tfs_ledger_undecided(const struct tfs_ledger *ledger, uint64_t version)
{
    for (size_t i = 0; i < ledger->prepared.count; i++) {
        if (ledger->prepared.items[i].version <= version)
            return true;
    }
    return false;
}

void tfs_ledger_encode(struct tfs_buffer *out, const struct tfs_ledger *ledger)
{
    tfs_buffer_put_varint(out, ledger->clock);
    tfs_buffer_put_varint(out, ledger->bound);
    tfs_buffer_put_varint(out, ledger->prepared.count);
    for (size_t i = 0; i < ledger->prepared.count; i++) {
        tfs_buffer_put_varint(out, ledger->prepared.items[i].version);
        tfs_buffer_put_slice(out, tfs_buffer_slice(&ledger->prepared.items[i].entry));
    }
    tfs_buffer_put_varint(out, ledger->decisions.count);
    for (size_t i = 0; i < ledger->decisions.count; i++) {
        const struct tfs_decision *decision = &ledger->decisions.items[i];
        tfs_buffer_put_u64(out, decision->batch_id.time_us);
        tfs_buffer_put_u64(out, decision->batch_id.client);
        tfs_buffer_put_varint(out, decision->version);
    }
}

int tfs_ledger_decode(struct tfs_slice bytes, struct tfs_ledger *ledger, struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(bytes);
    ledger->clock = tfs_cursor_varint(&cursor);
    ledger->bound = tfs_cursor_varint(&cursor);
    for (size_t left = tfs_cursor_count(&cursor); left > 0; left--) {
        uint64_t version = tfs_cursor_varint(&cursor);
        struct tfs_slice entry = tfs_cursor_slice(&cursor);
        struct tfs_command command;
        TFS_TRY(tfs_cursor_check(&cursor, "the manifest's ledger", error));
        TFS_TRY(tfs_command_decode(entry, &command, error));
        TFS_TRY(
            tfs_ledger_prepare(ledger, command.batch_id, command.decider, version, entry, error));
    }
    for (size_t left = tfs_cursor_count(&cursor); left > 0; left--) {
        struct tfs_decision decision;
        decision.batch_id.time_us = tfs_cursor_u64(&cursor);
        decision.batch_id.client = tfs_cursor_u64(&cursor);
        decision.version = tfs_cursor_varint(&cursor);
        TFS_TRY(TFS_PUSH(&ledger->decisions, decision, error));
    }
    return tfs_cursor_check(&cursor, "the manifest's ledger", error);
}
