/* Runs handlers. They may block for seconds, so they stay off the pool of base/tasks.h. */
#include "cluster/wire/parts.h"

#include <stdlib.h>
#include <utlist.h>

enum {
    CONTROL_CALL_THREADS = 8
};

struct tfs_crew_job {
    struct tfs_crew_job *prev, *next;
    struct tfs_link *link;
    struct tfs_packet *packet;
    struct tfs_wire_request request;
};

void tfs_crew_init(struct tfs_crew *crew, struct tfs_wire *wire, uint8_t channel)
{
    crew->wire = wire;
    crew->max_threads = 1; /* which keeps messages in order */
    if (tfs_channel_has_calls(channel))
        crew->max_threads =
            channel / 2 == TFS_LANE_CONTROL ? CONTROL_CALL_THREADS : TFS_MAX_CREW_THREADS;
    tfs_monitor_init(&crew->monitor, wire->env);
}

static int handle(const struct tfs_wire *wire, const struct tfs_crew_job *job,
                  struct tfs_buffer *reply, struct tfs_error *error)
{
    uint8_t kind = job->packet->head.kind;
    if (kind >= wire->handler_count || wire->handlers[kind] == NULL)
        return tfs_fail(error, ENOSYS, "the peer handles no request of kind %d", kind);
    TFS_TRY(wire->handlers[kind](wire->context, &job->request, reply, error));
    return tfs_buffer_check(reply, error);
}

/* NULL for a message, or if memory runs out. */
static struct tfs_packet *answer_job(const struct tfs_wire *wire, const struct tfs_crew_job *job)
{
    struct tfs_buffer reply = {0};
    struct tfs_error error = {0};
    struct tfs_packet *answer = NULL;
    error.code = handle(wire, job, &reply, &error);
    if (job->packet->head.type == TFS_PACKET_CALL) {
        struct tfs_packet_head head = {.type = TFS_PACKET_REPLY, .id = job->packet->head.id};
        if (error.code != 0 ||
            tfs_packet_create(head, tfs_buffer_slice(&reply), &answer, &error) != 0)
            tfs_packet_create_failure(head.id, &error, &answer, &error);
    }
    tfs_buffer_destroy(&reply);
    return answer;
}

static void finish_job(struct tfs_crew *crew, struct tfs_crew_job *job, struct tfs_packet *answer)
{
    struct tfs_wire *wire = crew->wire;
    struct tfs_link *link = job->link;
    bool was_full = atomic_fetch_sub(&crew->held_bytes, tfs_packet_weight(job->packet)) >=
                    tfs_channel_queue_bytes(link->channel);
    tfs_lock(&wire->monitor);
    link->job_count--;
    if (answer != NULL)
        tfs_link_enqueue(link, answer);
    else if (job->packet->head.type == TFS_PACKET_CALL)
        link->lost_answer = true;
    if (!wire->stopping && (was_full || link->lost_answer))
        wire->network->wake(wire->network); /* there may be room to read again */
    tfs_unlock(&wire->monitor);
    tfs_packet_destroy(job->packet);
    free(job);
}

static void run_jobs(void *context)
{
    struct tfs_crew *crew = context;
    tfs_lock(&crew->monitor);
    while (crew->jobs != NULL || !crew->stopping) {
        struct tfs_crew_job *job = crew->jobs;
        if (job == NULL) {
            tfs_wait(&crew->monitor);
            continue;
        }
        DL_DELETE(crew->jobs, job);
        bool wanted = !crew->stopping;
        tfs_unlock(&crew->monitor);
        finish_job(crew, job, wanted ? answer_job(crew->wire, job) : NULL);
        tfs_lock(&crew->monitor);
        crew->job_count--;
    }
    tfs_unlock(&crew->monitor);
}

/* One that cannot be started matters only if it is the first. */
static int add_thread(struct tfs_crew *crew, struct tfs_error *error)
{
    struct tfs_env *env = crew->wire->env;
    int code = 0;
    tfs_lock(&crew->monitor);
    if (crew->job_count >= crew->thread_count && crew->thread_count < crew->max_threads) {
        code = env->spawn(env, "handler", run_jobs, crew, &crew->threads[crew->thread_count]);
        crew->thread_count += code == 0;
    }
    bool staffed = crew->thread_count > 0;
    tfs_unlock(&crew->monitor);
    return staffed ? 0
                   : tfs_fail(error, ENOMEM, "cannot start a thread: %s", strerrordesc_np(code));
}

int tfs_crew_submit(struct tfs_crew *crew, struct tfs_link *link, struct tfs_packet *packet,
                    struct tfs_error *error)
{
    struct tfs_wire *wire = crew->wire;
    struct tfs_crew_job *job = malloc(sizeof *job);
    int code = job == NULL ? tfs_no_memory(error) : add_thread(crew, error);
    if (job == NULL || code != 0) {
        free(job);
        tfs_packet_destroy(packet);
        return code;
    }
    bool call = packet->head.type == TFS_PACKET_CALL;
    int64_t deadline_us = TFS_NO_DEADLINE;
    if (call && packet->head.patience_ms != UINT32_MAX)
        deadline_us =
            wire->env->monotonic_us(wire->env) + packet->head.patience_ms * TFS_MILLISECOND_US;
    *job = (struct tfs_crew_job){
        .link = link,
        .packet = packet,
        .request = {link->peer.cluster, link->peer.sender, deadline_us, packet->body,
                    packet->head.kind},
    };
    atomic_fetch_add(&crew->held_bytes, tfs_packet_weight(packet));
    tfs_lock(&wire->monitor);
    link->job_count++;
    link->owed_count += call;
    tfs_unlock(&wire->monitor);

    tfs_lock(&crew->monitor);
    DL_APPEND(crew->jobs, job);
    crew->job_count++;
    tfs_unlock(&crew->monitor);
    tfs_wake_one(&crew->monitor);
    return 0;
}

void tfs_crew_stop(struct tfs_crew *crew)
{
    tfs_lock(&crew->monitor);
    crew->stopping = true;
    tfs_wake_all(&crew->monitor);
    tfs_unlock(&crew->monitor);
    for (size_t i = 0; i < crew->thread_count; i++)
        crew->wire->env->join(crew->wire->env, crew->threads[i]);
}
