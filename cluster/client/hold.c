#include "cluster/client/hold.h"

#include "cluster/client/shares.h"

#include <stdlib.h>

enum {
    MAX_STARTS = 8
};

struct tfs_table_hold {
    struct tfs_shares shares;
};

static int prepare_all(struct tfs_shares *shares, struct tfs_table_stat *stat,
                       struct tfs_error *error)
{
    struct tfs_party *party = &shares->party;
    struct tfs_commit all = {.step = TFS_STEP_LOG, .claim = TFS_CLAIM_TRY};
    TFS_TRY(tfs_shares_need(shares, (struct tfs_filter){0}, error));
    for (int start = 1; start <= MAX_STARTS; start++) {
        uint64_t version = 0;
        TFS_TRY(tfs_shares_hold(shares, &version, error));
        all.end = party->shares.count;
        struct tfs_commit_news news = tfs_party_step(party, &all, error);
        TFS_TRY(news.code);
        if (!news.lost) {
            *stat = (struct tfs_table_stat){.version = TFS_MAX(version, news.version)};
            for (size_t i = 0; i < party->shares.count; i++)
                stat->rows += party->shares.items[i]->answer.rows;
            return 0;
        }
        tfs_party_tell(party, TFS_STEP_END, error);
        tfs_shares_start_over(shares);
    }
    return tfs_fail(error, ETIMEDOUT, "the tablets' leaders keep losing the hold on the table");
}

int tfs_table_hold(struct tfs_client *client, const struct tfs_table *table,
                   struct tfs_table_hold **out, struct tfs_table_stat *stat,
                   struct tfs_error *error)
{
    *out = NULL;
    *stat = (struct tfs_table_stat){0};
    if (table->schema == NULL)
        return 0;
    struct tfs_table_hold *hold = calloc(1, sizeof *hold);
    if (hold == NULL)
        return tfs_no_memory(error);
    struct tfs_write_request request = {.command = {.batch_id = tfs_client_next_batch(client),
                                                    .schema_version = table->schema->version,
                                                    .replace = true}};
    int code = tfs_shares_init(&hold->shares, client, table, &request, error);
    hold->shares.party.decider = TFS_CATALOG_GROUP_ID;
    if (code == 0)
        code = prepare_all(&hold->shares, stat, error);
    if (code == 0)
        *out = hold;
    else
        tfs_table_hold_end(hold, true);
    return code;
}

void tfs_table_hold_end(struct tfs_table_hold *hold, bool refused)
{
    if (hold == NULL)
        return;
    struct tfs_error unheard;
    if (!refused)
        tfs_party_tell(&hold->shares.party, TFS_STEP_ABANDON, &unheard);
    hold->shares.ended = !refused;
    tfs_shares_destroy(&hold->shares);
    free(hold);
}
