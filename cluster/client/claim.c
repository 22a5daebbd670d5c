#include "cluster/client/claim.h"

#include "base/hash.h"
#include "cluster/client/catalog.h"
#include "cluster/client/doubts.h"
#include "cluster/client/prepare.h"
#include "cluster/client/successor.h"
#include "column/key.h"

#include <inttypes.h>
#include <stdlib.h>

#define LOOK_EVERY_US (20 * TFS_MILLISECOND_US)

struct seen_key {
    uint64_t line;
    UT_hash_handle hh;
};

struct tfs_table_claim {
    const struct tfs_table *table;
    struct tfs_successor successor;
    bool offered; /* the successor has taken the table's place, or may yet */
    struct seen_key *keys;
    struct tfs_arena arena; /* for the keys */
};

static void pause_briefly(struct tfs_client *client)
{
    tfs_lock(&client->mirror->lock);
    tfs_wait_until(&client->mirror->lock, tfs_monotonic_us(client->runtime) + LOOK_EVERY_US);
    tfs_unlock(&client->mirror->lock);
}

/* Leaves the successor's id at 0 if the table has a schema. */
static int contend(struct tfs_table_claim *claim, uint64_t table_id, int64_t patience_us,
                   struct tfs_error *error)
{
    struct tfs_client *client = claim->successor.client;
    uint64_t awaited_id = 0;
    for (int64_t until_us = 0;; pause_briefly(client)) {
        tfs_client_refresh(client);
        tfs_table_release(claim->table);
        TFS_TRY(tfs_client_get(client, table_id, &claim->table, error));
        if (claim->table->schema != NULL)
            return 0;
        uint64_t rival_id = tfs_successor_of(client, table_id);
        int64_t now_us = tfs_monotonic_us(client->runtime);
        if (rival_id != awaited_id)
            until_us = now_us + patience_us;
        awaited_id = rival_id;
        if (rival_id != 0 && now_us < until_us)
            continue;
        struct tfs_table wanted = {
            .id = table_id, .name = "", .first_version = claim->table->first_version};
        struct tfs_master_command command = {TFS_MASTER_CLAIM, .expected = rival_id,
                                             .table = &wanted};
        int code = tfs_client_change(client, command, &claim->successor.id, error);
        if (code != ESTALE)
            return code;
    }
}

int tfs_client_claim(struct tfs_client *client, uint64_t table_id, int64_t patience_us,
                     struct tfs_table_claim **out, struct tfs_error *error)
{
    struct tfs_table_claim *claim = calloc(1, sizeof *claim);
    *out = NULL;
    if (claim == NULL)
        return tfs_no_memory(error);
    claim->successor.client = client;
    int code = contend(claim, table_id, patience_us, error);
    if (code == 0 && claim->successor.id != 0)
        *out = claim;
    else
        tfs_claim_destroy(claim);
    return tfs_nothing_written(code, error);
}

void tfs_claim_destroy(struct tfs_table_claim *claim)
{
    if (claim == NULL)
        return;
    tfs_successor_end(&claim->successor, !claim->offered);
    tfs_table_release(claim->table);
    HASH_CLEAR(hh, claim->keys);
    tfs_arena_destroy(&claim->arena);
    free(claim);
}

const struct tfs_table *tfs_claim_table(const struct tfs_table_claim *claim)
{
    return claim->table;
}

static int remember(struct tfs_table_claim *claim, struct tfs_slice key, uint64_t line,
                    struct tfs_error *error)
{
    struct seen_key *seen = TFS_ARENA_NEW(&claim->arena, struct seen_key, 1);
    if (seen == NULL || !tfs_arena_keep(&claim->arena, &key))
        return tfs_no_memory(error);
    *seen = (struct seen_key){.line = line};
    HASH_ADD_KEYPTR(hh, claim->keys, key.data, key.size, seen);
    return TFS_HASH_ADDED(seen->hh) ? 0 : tfs_no_memory(error);
}

int tfs_claim_check(struct tfs_table_claim *claim, const struct tfs_schema *schema,
                    struct tfs_batch *piece, bool ignore, struct tfs_error *error)
{
    /* Text cannot be incremented, and the column may yet be a number. */
    for (size_t row = 0; row < piece->rows; row++) {
        if (piece->operations[row] == TFS_INCREMENT)
            piece->operations[row] = TFS_UPSERT;
    }
    TFS_TRY(tfs_piece_prepare(schema, (struct tfs_batch_id){0}, piece, error));
    for (size_t row = 0; !ignore && row < piece->rows; row++) {
        struct tfs_slice key = piece->keys[row];
        enum tfs_operation operation = piece->operations[row];
        struct seen_key *seen = NULL;
        HASH_FIND(hh, claim->keys, key.data, key.size, seen);
        if (seen != NULL && operation == TFS_INSERT)
            return tfs_fail(error, EEXIST,
                            "line %" PRIu64 ": duplicate key %s: line %" PRIu64 " has it too",
                            piece->lines[row], tfs_key_text(schema, key).text, seen->line);
        /* It may be another spelling of any of them. */
        if (operation == TFS_DELETE)
            HASH_CLEAR(hh, claim->keys);
        else if (seen == NULL && operation != TFS_UPDATE)
            TFS_TRY(remember(claim, key, piece->lines[row], error));
    }
    return 0;
}

int tfs_claim_define(struct tfs_table_claim *claim, const struct tfs_schema *schema,
                     const struct tfs_table **out, struct tfs_error *error)
{
    int code = tfs_successor_define(&claim->successor, schema, error);
    *out = claim->successor.table;
    return tfs_nothing_written(code, error);
}

/* Every try has one token, so a refusal says that none of them took effect. */
static int succeed(struct tfs_table_claim *claim, bool patient, struct tfs_error *error)
{
    struct tfs_client *client = claim->successor.client;
    struct tfs_env *env = client->runtime->env;
    struct tfs_table wanted = {.id = claim->table->id,
                               .name = "",
                               .bar_count = claim->table->bar_count,
                               .schema = claim->successor.table->schema};
    struct tfs_master_command command = {TFS_MASTER_SUCCEED, .token = env->random(env) | 1,
                                         .expected = claim->successor.id, .table = &wanted};
    int code;
    do
        code = tfs_client_change(client, command, NULL, error);
    while (code == ETIMEDOUT && patient && tfs_client_is_remote(client));
    return code;
}

int tfs_claim_publish(struct tfs_table_claim *claim, uint64_t version, bool patient,
                      const struct tfs_table **out, struct tfs_error *error)
{
    struct tfs_client *client = claim->successor.client;
    struct tfs_table *named = NULL;
    /* Made first, since nothing may fail afterwards. */
    TFS_TRY(tfs_table_make(claim->successor.table, (const struct tfs_table **)&named, error));
    named->id = claim->table->id;
    named->name = "";
    int code = succeed(claim, patient, error);
    claim->offered = code == 0 || code == ETIMEDOUT;
    if (code == ETIMEDOUT && tfs_client_is_remote(client))
        tfs_doubts_add_first(client->doubts, claim->successor.table, version, error);
    if (code == 0)
        *out = named;
    else
        tfs_table_release(named);
    return code;
}

bool tfs_claim_was_lost(struct tfs_table_claim *claim)
{
    struct tfs_client *client = claim->successor.client;
    if (claim->offered)
        return false;
    tfs_client_refresh(client);
    return tfs_successor_of(client, claim->table->id) != claim->successor.id;
}
