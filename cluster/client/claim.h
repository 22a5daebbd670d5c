/* A first batch's claim on a table that has no schema. The batch is written to a hidden successor,
 * and one change of the catalog then gives the table both its schema and its rows. So neither is
 * ever seen without the other. For one thread at a time. */
#pragma once

#include "cluster/client/client.h"
#include "cluster/client/seen_keys.h"

struct tfs_table_claim;

/* As long as a key is reserved. */
#define TFS_CLAIM_PATIENCE_US (2 * TFS_SECOND_US)

/* Gives NULL if the table has a schema, or gets one meanwhile. It waits for a rival's claim to end,
 * and after `patience_us` takes its place. */
int tfs_client_claim(struct tfs_client *client, uint64_t table_id, int64_t patience_us,
                     struct tfs_table_claim **out, struct tfs_error *error);
/* Unless it was published, this leaves nothing of the batch. Accepts NULL. */
void tfs_claim_destroy(struct tfs_table_claim *claim);

/* The table as it was when it was claimed. */
const struct tfs_table *tfs_claim_table(const struct tfs_table_claim *claim);

/* For checking the batch early. */
struct tfs_seen_keys *tfs_claim_keys(struct tfs_table_claim *claim);

/* Gives the table to write the batch to, which lasts as long as the claim. Call it once. */
int tfs_claim_define(struct tfs_table_claim *claim, const struct tfs_schema *schema,
                     const struct tfs_table **out, struct tfs_error *error);

/* After that write has committed, at `version`. `out` is the table as this leaves it, for the
 * caller to release. Only after ETIMEDOUT may the batch have been written. If `patient`, it waits
 * for the masters for as long as it takes. */
int tfs_claim_publish(struct tfs_table_claim *claim, uint64_t version, bool patient,
                      const struct tfs_table **out, struct tfs_error *error);

/* After a failure: true if the claim has gone, as to a rival, and nothing was written. */
bool tfs_claim_was_lost(struct tfs_table_claim *claim);
