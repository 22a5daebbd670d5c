#include "cluster/client/hold.h"

#include "cluster/client/shares.h"
#include "meta/spans.h"

#include <stdlib.h>

enum {
    MAX_STARTS = 8
};

struct tfs_table_hold {
    struct tfs_shares shares;
};

static int prepare_all(struct tfs_shares *shares, struct tfs_hold_terms terms,
                       struct tfs_table_stat *stat, struct tfs_error *error)
{
    struct tfs_party *party = &shares->party;
    struct tfs_commit all = {.step = TFS_STEP_LOG, .claim = TFS_CLAIM_TRY};
    TFS_TRY(tfs_shares_need(shares, (struct tfs_filter){0}, error));
    for (int start = 1; start <= MAX_STARTS; start++) {
        uint64_t version = 0;
        party->request.command.expected_version = 0;
        TFS_TRY(tfs_shares_hold(shares, &version, error));
        if (terms.inspect != NULL) {
            TFS_TRY(terms.inspect(terms.context, version, error));
            party->request.command.expected_version = version;
        }
        all.end = party->shares.count;
        struct tfs_commit_news news = tfs_party_step(party, &all, error);
        if (news.code != TFS_SPLIT)
            TFS_TRY(news.code);
        if (news.code == 0 && !news.lost) {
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
    return tfs_table_hold_on(client, table, (struct tfs_hold_terms){0}, out, stat, error);
}

int tfs_table_hold_on(struct tfs_client *client, const struct tfs_table *table,
                      struct tfs_hold_terms terms, struct tfs_table_hold **out,
                      struct tfs_table_stat *stat, struct tfs_error *error)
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
                                                    .replace = terms.schema.size == 0,
                                                    .schema = terms.schema}};
    int code = tfs_shares_init(&hold->shares, client, table, &request, error);
    hold->shares.party.decider = TFS_CATALOG_GROUP_ID;
    if (code == 0)
        code = prepare_all(&hold->shares, terms, stat, error);
    if (code == 0)
        *out = hold;
    else
        tfs_table_hold_end(hold, true);
    return code;
}

uint64_t tfs_table_hold_token(const struct tfs_table_hold *hold)
{
    return tfs_batch_token(hold->shares.party.request.command.batch_id);
}

/* A dropped tablet stays held until it is removed, or it might decide a batch and take the decision
 * with it. */
void tfs_table_hold_commit(struct tfs_table_hold *hold, const struct tfs_table *table,
                           uint64_t version)
{
    struct tfs_party *party = &hold->shares.party;
    struct tfs_commit kept = {.step = TFS_STEP_END, .claim = TFS_CLAIM_TRY, .version = version};
    for (size_t i = 0; i < party->shares.count; i++) {
        struct tfs_share *share = party->shares.items[i];
        if (!tfs_table_has_tablet(table, share->tablet_id))
            continue;
        party->shares.items[i] = party->shares.items[kept.end];
        party->shares.items[kept.end++] = share;
    }
    struct tfs_error unheard;
    party->request.command.schema = (struct tfs_slice){0};
    tfs_party_step(party, &kept, &unheard);
    tfs_client_saw(party->client, version);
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
