#include "cluster/client/claim.h"

#include "cluster/client/catalog.h"
#include "cluster/client/doubts.h"
#include "cluster/client/successor.h"

#include <stdlib.h>

struct tfs_table_claim {
    const struct tfs_table *table;
    struct tfs_successor successor;
    bool offered; /* the successor has taken the table's place, or may yet */
    struct tfs_seen_keys keys;
};

/* Leaves the successor's id at 0 if the table has a schema. */
static int contend(struct tfs_table_claim *claim, uint64_t table_id, int64_t patience_us,
                   struct tfs_error *error)
{
    struct tfs_client *client = claim->successor.client;
    uint64_t awaited_id = 0;
    for (int64_t until_us = 0;; tfs_client_pause(client)) {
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
    tfs_seen_keys_destroy(&claim->keys);
    free(claim);
}

const struct tfs_table *tfs_claim_table(const struct tfs_table_claim *claim)
{
    return claim->table;
}

struct tfs_seen_keys *tfs_claim_keys(struct tfs_table_claim *claim)
{
    return &claim->keys;
}

int tfs_claim_define(struct tfs_table_claim *claim, const struct tfs_schema *schema,
                     const struct tfs_table **out, struct tfs_error *error)
{
    int code = tfs_successor_define(&claim->successor, schema, error);
    *out = claim->successor.table;
    return tfs_nothing_written(code, error);
}

static int succeed(struct tfs_table_claim *claim, bool patient, struct tfs_error *error)
{
    struct tfs_client *client = claim->successor.client;
    struct tfs_table wanted = {.id = claim->table->id,
                               .name = "",
                               .bar_count = claim->table->bar_count,
                               .schema = claim->successor.table->schema};
    int code;
    do
        code = tfs_successor_succeed(&claim->successor, &wanted, error);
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
