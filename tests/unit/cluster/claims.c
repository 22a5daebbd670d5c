/* A first batch's claim on a table. */
#include "cluster/client/claim.h"
#include "unit/cluster/support/ledger.h"

/* Claims a table, and gives the claim the rig's schema. */
static struct tfs_table_claim *claim_at_once(struct rig *rig, const struct tfs_table *bare)
{
    struct tfs_error error;
    struct tfs_table_claim *claim;
    const struct tfs_table *successor;
    OK(tfs_client_claim(rig->client, bare->id, 0, &claim, &error));
    OK(tfs_claim_define(claim, rig->table->schema, &successor, &error));
    return claim;
}

static int publish(struct tfs_table_claim *claim)
{
    struct tfs_error error;
    const struct tfs_table *table = NULL;
    int code = tfs_claim_publish(claim, 1, false, &table, &error);
    tfs_table_release(table);
    return code;
}

/* One that is taken for lost is written again. */
TEST(claim_that_is_offered_again_is_lost_only_if_a_rival_won_however_much_has_happened_since)
{
    struct tfs_error error;
    const struct tfs_table *bare;
    struct rig *rig = ledger_create("7d", (struct rig_options){0});
    OK(tfs_client_make(rig->client, "new", (struct tfs_ownership){.mode = 0755}, &bare, &error));
    struct tfs_table_claim *loser = claim_at_once(rig, bare);
    struct tfs_table_claim *winner = claim_at_once(rig, bare);
    assert_int_equal(publish(winner), 0);
    for (int i = 0; i < TFS_RECEIPT_COUNT; i++)
        OK(tfs_client_rename(rig->client, rig->table, i % 2 == 0 ? "u" : "t", &error));

    assert_int_equal(publish(winner), 0);
    assert_false(tfs_claim_was_lost(winner));
    assert_int_equal(publish(loser), ESTALE);
    assert_true(tfs_claim_was_lost(loser));
    tfs_claim_destroy(winner);
    tfs_claim_destroy(loser);
    tfs_table_release(bare);
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            claim_that_is_offered_again_is_lost_only_if_a_rival_won_however_much_has_happened_since),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
