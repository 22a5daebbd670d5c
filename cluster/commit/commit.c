#include "cluster/commit/commit.h"

static void go(struct tfs_commit *commit, enum tfs_write_step step, enum tfs_claim claim,
               size_t first, size_t end)
{
    commit->step = step;
    commit->claim = claim;
    commit->first = first;
    commit->end = end;
}

static void lock(struct tfs_commit *commit, size_t tablet)
{
    go(commit, TFS_STEP_LOCK, TFS_CLAIM_WAIT, tablet, tablet + 1);
}

static void log_on(struct tfs_commit *commit, size_t first, size_t end)
{
    enum tfs_claim claim = commit->bulk ? TFS_CLAIM_INSIST : TFS_CLAIM_TRY;
    go(commit, TFS_STEP_LOG, commit->count == 1 ? TFS_CLAIM_WAIT : claim, first, end);
}

static void prepare(struct tfs_commit *commit)
{
    commit->version = 0;
    log_on(commit, 0, TFS_MAX(commit->count - 1, (size_t)1));
}

/* Whatever is slow comes before the first entry, because readers wait for a prepared batch. */
static void use_keys(struct tfs_commit *commit)
{
    if (commit->bulk)
        go(commit, TFS_STEP_READY, TFS_CLAIM_TRY, 0, commit->count);
    else
        prepare(commit);
}

/* Takes a last step on the tablets below `end`, if there are any. */
static void finish(struct tfs_commit *commit, enum tfs_commit_result ending,
                   enum tfs_write_step step, size_t end)
{
    commit->ending = ending;
    go(commit, step, TFS_CLAIM_TRY, 0, end);
    if (end == 0)
        commit->result = ending;
}

static void abort_all(struct tfs_commit *commit, enum tfs_commit_result ending)
{
    commit->version = 0;
    finish(commit, ending, TFS_STEP_END, commit->count);
}

static void announce(struct tfs_commit *commit, uint64_t version)
{
    commit->version = version;
    finish(commit, TFS_COMMIT_DONE, TFS_STEP_END, commit->count - 1);
}

static void inquire(struct tfs_commit *commit, enum tfs_commit_result if_undecided)
{
    commit->ending = if_undecided;
    commit->version = 0;
    go(commit, TFS_STEP_DECIDE, TFS_CLAIM_TRY, commit->count - 1, commit->count);
}

struct tfs_commit tfs_commit_begin(size_t count, bool bulk, bool reserved)
{
    struct tfs_commit commit = {.count = count, .bulk = bulk};
    if (reserved)
        use_keys(&commit);
    else
        lock(&commit, 0);
    return commit;
}

struct tfs_commit tfs_commit_resume(size_t count)
{
    struct tfs_commit commit = {.count = count, .bulk = true};
    prepare(&commit);
    return commit;
}

struct tfs_commit tfs_commit_inquire(size_t count)
{
    struct tfs_commit commit = {.count = count};
    inquire(&commit, TFS_COMMIT_REFUSED);
    return commit;
}

static void hear_keys(struct tfs_commit *commit, struct tfs_commit_news news)
{
    if (news.code != 0)
        abort_all(commit, TFS_COMMIT_REFUSED);
    else if (news.lost)
        go(commit, TFS_STEP_RELEASE, TFS_CLAIM_TRY, 0, commit->count);
    else if (commit->step == TFS_STEP_RELEASE)
        lock(commit, 0);
    else if (commit->step == TFS_STEP_READY)
        prepare(commit);
    else if (commit->end < commit->count)
        lock(commit, commit->end);
    else
        use_keys(commit);
}

static void hear_log(struct tfs_commit *commit, struct tfs_commit_news news)
{
    bool deciding = commit->end == commit->count;
    /* It may have been aborted for a lapsed lease. If a condition failed, it will fail again. */
    bool again = news.code == 0 || (news.code == ECANCELED && !commit->bulk);
    enum tfs_commit_result failure = again ? TFS_COMMIT_AGAIN : TFS_COMMIT_REFUSED;
    if (news.code == 0 && !news.lost && deciding) {
        announce(commit, news.version);
    } else if (news.code == 0 && !news.lost) {
        commit->version = news.version;
        log_on(commit, commit->count - 1, commit->count);
    } else if (!deciding || !news.in_doubt) {
        abort_all(commit, failure);
    } else if (news.code == ETIMEDOUT) {
        finish(commit, TFS_COMMIT_UNKNOWN, TFS_STEP_ABANDON, commit->count - 1);
    } else {
        inquire(commit, failure);
    }
}

static void hear_decision(struct tfs_commit *commit, struct tfs_commit_news news)
{
    if (news.code != 0)
        finish(commit, TFS_COMMIT_UNKNOWN, TFS_STEP_ABANDON, commit->count - 1);
    else if (news.version != 0)
        announce(commit, news.version);
    else
        abort_all(commit, commit->ending);
}

/* A tablet that was not reached might be read without the batch, so the writer is not told that it
 * is done. One that failed to log the outcome fails its readers instead. */
static void hear_end(struct tfs_commit *commit, struct tfs_commit_news news)
{
    bool committed = commit->ending == TFS_COMMIT_DONE;
    if (committed && news.code == 0)
        go(commit, TFS_STEP_FORGET, TFS_CLAIM_TRY, commit->count - 1, commit->count);
    else
        commit->result = committed && news.code == ETIMEDOUT ? TFS_COMMIT_UNKNOWN : commit->ending;
}

void tfs_commit_hear(struct tfs_commit *commit, struct tfs_commit_news news)
{
    bool maybe_decided =
        commit->step == TFS_STEP_LOG && commit->end == commit->count && news.in_doubt;
    if (commit->bulk && news.code == TFS_SPLIT && commit->step <= TFS_STEP_LOG && !maybe_decided) {
        commit->result = TFS_COMMIT_SPLIT;
        return;
    }
    switch (commit->step) {
    case TFS_STEP_LOCK:
    case TFS_STEP_READY:
    case TFS_STEP_RELEASE:
        hear_keys(commit, news);
        break;
    case TFS_STEP_LOG:
        hear_log(commit, news);
        break;
    case TFS_STEP_DECIDE:
        hear_decision(commit, news);
        break;
    case TFS_STEP_END:
        hear_end(commit, news);
        break;
    default:
        commit->result = commit->ending;
    }
}
