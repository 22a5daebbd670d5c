#include "cluster/master/proofs.h"

#include "base/runtime.h"

#define FRESH_US (10 * TFS_SECOND_US)
/* A leader that knows of a bad block reads that first, so asking again costs little. */
#define RETRY_US (500 * TFS_MILLISECOND_US)

static struct tfs_proof *find(struct tfs_proofs *proofs, uint64_t tablet_id, uint64_t leader_id)
{
    for (size_t i = 0; i < proofs->count; i++)
        if (proofs->items[i].tablet_id == tablet_id && proofs->items[i].leader_id == leader_id)
            return &proofs->items[i];
    return NULL;
}

bool tfs_proofs_take(struct tfs_proofs *proofs, uint64_t tablet_id, uint64_t leader_id,
                     int64_t now_us)
{
    struct tfs_proof *proof = find(proofs, tablet_id, leader_id);
    if (proof == NULL) {
        if (proofs->count < TFS_MAX_PROOFS)
            proofs->items[proofs->count++] =
                (struct tfs_proof){tablet_id, leader_id, .wanted_us = now_us};
        return false;
    }
    bool proven = proof->sound && now_us - proof->ended_us < FRESH_US;
    proof->wanted_us = now_us;
    proof->sound = false;
    if (proven)
        *proof = proofs->items[--proofs->count];
    return proven;
}

bool tfs_proofs_next(struct tfs_proofs *proofs, int64_t now_us, struct tfs_proof *out)
{
    for (size_t i = proofs->count; i-- > 0;)
        if (now_us - proofs->items[i].wanted_us >= FRESH_US)
            proofs->items[i] = proofs->items[--proofs->count];
    const struct tfs_proof *next = NULL;
    for (const struct tfs_proof *each = proofs->items; each < proofs->items + proofs->count; each++)
        if (!each->sound && (each->ended_us == 0 || now_us - each->ended_us >= RETRY_US) &&
            (next == NULL || each->ended_us < next->ended_us))
            next = each;
    if (next != NULL)
        *out = *next;
    return next != NULL;
}

void tfs_proofs_end(struct tfs_proofs *proofs, const struct tfs_proof *ended)
{
    struct tfs_proof *proof = find(proofs, ended->tablet_id, ended->leader_id);
    if (proof != NULL) {
        proof->ended_us = ended->ended_us;
        proof->sound = ended->sound;
    }
}
