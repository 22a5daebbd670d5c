#include "cluster/replica/sessions.h"

#include <stdlib.h>

enum {
    MAX_SESSIONS = 32768,
    KEYS_SHARE_OF_WORK = 8
};

void tfs_sessions_init(struct tfs_sessions *sessions, struct tfs_runtime *runtime)
{
    *sessions = (struct tfs_sessions){
        .runtime = runtime, .keys.limit_bytes = runtime->work.limit_bytes / KEYS_SHARE_OF_WORK};
    tfs_monitor_init(&sessions->adopting, runtime->env);
    tfs_monitor_init(&sessions->monitor, runtime->env);
}

/* These are out of the table, and linked by their handles. */
static void destroy_all(struct tfs_session *session)
{
    for (struct tfs_session *next; session != NULL; session = next) {
        next = session->hh.next;
        tfs_proposal_withdraw(&session->proposal);
        tfs_replica_release(session->proposal.replica);
        free(session);
    }
}

void tfs_sessions_destroy(struct tfs_sessions *sessions)
{
    struct tfs_session *all = sessions->table;
    HASH_CLEAR(hh, sessions->table);
    destroy_all(all);
}

static struct tfs_session *find(struct tfs_sessions *sessions, struct tfs_session_key key)
{
    struct tfs_session *session = NULL;
    HASH_FIND(hh, sessions->table, &key, sizeof key, session);
    return session;
}

/* NULL if memory runs out. */
static struct tfs_session *add(struct tfs_sessions *sessions, struct tfs_replica *replica,
                               struct tfs_session_key key)
{
    struct tfs_session *session = calloc(1, sizeof *session);
    if (session == NULL)
        return NULL;
    session->key = key;
    HASH_ADD(hh, sessions->table, key, sizeof key, session);
    if (!TFS_HASH_ADDED(session->hh)) {
        free(session);
        return NULL;
    }
    session->proposal.replica = tfs_replica_retain(replica);
    session->proposal.term = key.term;
    session->proposal.batch_id = key.batch_id;
    session->proposal.budget = &sessions->keys;
    return session;
}

static void take_out(struct tfs_sessions *sessions, struct tfs_session *session,
                     struct tfs_session **doomed)
{
    HASH_DEL(sessions->table, session);
    session->hh.next = *doomed;
    *doomed = session;
}

int tfs_sessions_enter(struct tfs_sessions *sessions, struct tfs_replica *replica,
                       struct tfs_session_key key, struct tfs_session **out,
                       enum tfs_progress *progress, struct tfs_error *error)
{
    int64_t until_us = tfs_monotonic_us(sessions->runtime) + TFS_WAIT_SLICE_US;
    tfs_lock(&sessions->monitor);
    struct tfs_session *session;
    bool blocked;
    for (;; tfs_wait_until(&sessions->monitor, until_us)) {
        session = find(sessions, key);
        blocked = session != NULL ? session->visited : HASH_COUNT(sessions->table) >= MAX_SESSIONS;
        if (!blocked || tfs_monotonic_us(sessions->runtime) >= until_us)
            break;
    }
    if (blocked)
        *progress = session != NULL && !session->proposal.logging ? TFS_PROGRESS_WORKING
                                                                  : TFS_PROGRESS_STALLED;
    else if (session != NULL || (session = add(sessions, replica, key)) != NULL)
        session->visited = true;
    tfs_unlock(&sessions->monitor);
    *out = blocked ? NULL : session;
    return blocked || session != NULL ? 0 : tfs_no_memory(error);
}

void tfs_sessions_leave(struct tfs_sessions *sessions, struct tfs_session *session,
                        int64_t lease_us)
{
    struct tfs_session *doomed = NULL;
    tfs_lock(&sessions->monitor);
    session->visited = false;
    session->lease_us = lease_us;
    if (!session->proposal.wants_keys)
        take_out(sessions, session, &doomed);
    tfs_wake_all(&sessions->monitor);
    tfs_unlock(&sessions->monitor);
    destroy_all(doomed);
}

static int adopt(struct tfs_sessions *sessions, struct tfs_replica *replica, uint64_t term,
                 const struct tfs_command *command, struct tfs_error *error)
{
    struct tfs_session_key key = {command->batch_id, replica->id, term};
    tfs_lock(&sessions->monitor);
    struct tfs_session *session = find(sessions, key);
    if (session != NULL || (session = add(sessions, replica, key)) != NULL)
        session->visited = true;
    tfs_unlock(&sessions->monitor);
    if (session == NULL)
        return tfs_no_memory(error);
    int code = tfs_proposal_adopt(&session->proposal, command, error);
    tfs_sessions_leave(sessions, session, replica->led_us + TFS_BATCH_LEASE_US);
    return code;
}

static int adopt_all(struct tfs_sessions *sessions, struct tfs_replica *replica, uint64_t *term,
                     struct tfs_error *error)
{
    TFS_TRY(tfs_replica_leads(replica, term, error));
    if (replica->locks.term == *term)
        return 0;
    struct tfs_arena arena = {0};
    struct tfs_pending *prepared = NULL;
    size_t count = 0;
    int code = tfs_tablet_list_prepared(replica->tablet, &arena, &prepared, &count, error);
    for (size_t i = 0; code == 0 && i < count; i++)
        code = adopt(sessions, replica, *term, &prepared[i].command, error);
    tfs_arena_destroy(&arena);
    if (code == 0)
        replica->locks.term = *term;
    return code;
}

int tfs_sessions_lead(struct tfs_sessions *sessions, struct tfs_replica *replica, uint64_t *term,
                      struct tfs_error *error)
{
    TFS_TRY(tfs_replica_leads(replica, term, error));
    if (replica->locks.term == *term)
        return 0;
    tfs_lock(&sessions->adopting);
    int code = adopt_all(sessions, replica, term, error);
    tfs_unlock(&sessions->adopting);
    return code;
}

bool tfs_sessions_renew(struct tfs_sessions *sessions, struct tfs_session_key key)
{
    int64_t lease_us = tfs_monotonic_us(sessions->runtime) + TFS_BATCH_LEASE_US;
    tfs_lock(&sessions->monitor);
    struct tfs_session *session = find(sessions, key);
    if (session != NULL)
        session->lease_us = TFS_MAX(session->lease_us, lease_us);
    tfs_unlock(&sessions->monitor);
    return session != NULL;
}

void tfs_sessions_sweep(struct tfs_sessions *sessions, bool urgent)
{
    int64_t now_us = tfs_monotonic_us(sessions->runtime);
    struct tfs_session *doomed = NULL;
    tfs_lock(&sessions->monitor);
    if (urgent || now_us - sessions->swept_us >= TFS_WAIT_SLICE_US / 2) {
        sessions->swept_us = now_us;
        for (struct tfs_session *session = sessions->table, *next; session; session = next) {
            const struct tfs_proposal *proposal = &session->proposal;
            next = session->hh.next;
            if (!session->visited && (proposal->replica->stopped ||
                                      tfs_replica_term(proposal->replica) != proposal->term ||
                                      (!proposal->prepared && session->lease_us <= now_us)))
                take_out(sessions, session, &doomed);
        }
    }
    tfs_unlock(&sessions->monitor);
    destroy_all(doomed);
}

void tfs_sessions_evict(struct tfs_sessions *sessions, uint64_t tablet_id)
{
    struct tfs_session *doomed = NULL;
    tfs_lock(&sessions->monitor);
    for (struct tfs_session *session = sessions->table, *next; session; session = next) {
        next = session->hh.next;
        if (session->key.tablet_id == tablet_id && !session->visited && session->proposal.firm &&
            !session->proposal.prepared)
            take_out(sessions, session, &doomed);
    }
    tfs_unlock(&sessions->monitor);
    destroy_all(doomed);
}

/* A server that was itself paused has yet to read the renewals that it was sent. A writer is
 * excused once, since a resolver that waits for deciders leaves the same gaps. */
static void excuse_after_pause(struct tfs_sessions *sessions)
{
    int64_t now_us = tfs_monotonic_us(sessions->runtime);
    bool paused = now_us - sessions->searched_us > TFS_BATCH_LEASE_US / 2;
    for (struct tfs_session *each = sessions->table; paused && each != NULL; each = each->hh.next) {
        if (each->lease_us > sessions->searched_us && each->lease_us != each->excused_us)
            each->lease_us = each->excused_us =
                TFS_MAX(each->lease_us, now_us + TFS_BATCH_LEASE_US / 2);
    }
    sessions->searched_us = now_us;
}

int tfs_sessions_orphans(struct tfs_sessions *sessions, int64_t by_us, tfs_orphans *orphans,
                         struct tfs_error *error)
{
    int code = 0;
    tfs_lock(&sessions->monitor);
    excuse_after_pause(sessions);
    for (struct tfs_session *session = sessions->table; code == 0 && session != NULL;
         session = session->hh.next) {
        const struct tfs_proposal *proposal = &session->proposal;
        if (session->visited || !proposal->prepared || session->lease_us > by_us)
            continue;
        struct tfs_orphan orphan = {proposal->batch_id, session->key.tablet_id,
                                    tfs_tablet_origin(proposal->replica->tablet)->table_id,
                                    proposal->decider, proposal->decider_servers};
        code = TFS_PUSH(orphans, orphan, error);
    }
    tfs_unlock(&sessions->monitor);
    return code;
}
