#include "cluster/replica/succession.h"

#include "cluster/commit/message.h"

/* In this long, every such batch has been renewed. */
#define ROLL_CALL_US (TFS_RENEW_EVERY_US * 5 / 4)

enum {
    FIRST_ELECTED_TERM = 2 /* of a new tablet, whose leader has no predecessor */
};

void tfs_succession_hear(struct tfs_replica *replica)
{
    replica->locks.stranger_us = tfs_monotonic_us(replica->runtime);
}

bool tfs_succession_is_open(struct tfs_replica *replica, uint64_t term)
{
    int64_t now_us = tfs_monotonic_us(replica->runtime);
    int64_t led_us = replica->led_us, stranger_us = replica->locks.stranger_us;
    if (term > FIRST_ELECTED_TERM)
        stranger_us = TFS_MAX(stranger_us, led_us);
    return stranger_us != 0 && now_us < stranger_us + ROLL_CALL_US &&
           now_us < led_us + TFS_RESERVATION_US && !tfs_replica_is_alone(replica);
}

/* A later leader checks nothing until its roll call has ended, so one answer lasts that long. */
int tfs_succession_confirm(struct tfs_replica *replica, int64_t deadline_us,
                           struct tfs_error *error)
{
    uint64_t term;
    int64_t now_us = tfs_monotonic_us(replica->runtime);
    if (now_us < replica->locks.confirmed_us + ROLL_CALL_US)
        return tfs_replica_leads(replica, &term, error);
    TFS_TRY(tfs_replica_confirm(replica, deadline_us, error));
    replica->locks.confirmed_us = now_us;
    return 0;
}
