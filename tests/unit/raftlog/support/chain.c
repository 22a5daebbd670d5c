/* The fleet's machine, and the calls that check what a success promises. */
#include "fleet.h"

#include <unistd.h>

struct receipt {
    uint64_t value, count, digest;
};

static struct chain *chain_of(struct tfs_machine *machine)
{
    return TFS_CONTAINER(machine, struct chain, machine);
}

static struct history *enter(struct chain *chain)
{
    pthread_mutex_lock(&chain->server->fleet->mutex);
    return &chain->server->fleet->histories[chain->number];
}

static void leave(struct chain *chain)
{
    pthread_mutex_unlock(&chain->server->fleet->mutex);
}

static void stall(struct chain *chain)
{
    chain->stalls += chain->stalled;
    while (chain->stalled)
        usleep(100);
}

static int apply(struct tfs_machine *machine, const struct tfs_entry *entry, void *reply,
                 struct tfs_error *error)
{
    struct chain *chain = chain_of(machine);
    struct chain_state *now = &chain->now;
    uint64_t value;
    memcpy(&value, entry->data.data, sizeof value);
    stall(chain);
    if (chain->is_full)
        return tfs_fail(error, ENOSPC, "the machine is full");
    struct history *history = enter(chain);
    uint64_t mixed = now->digest ^ value ^ tfs_crc32(0, entry->data.data, entry->data.size);
    now->digest = unit_random(&mixed) + entry->index;
    if (now->count == history->digests.count)
        MUST(TFS_PUSH(&history->digests, now->digest, error) == 0);
    MUST(history->digests.items[now->count] == now->digest);
    now->count++;
    MUST(entry->stamp.size <= sizeof now->stamp);
    now->stamp_size = entry->stamp.size;
    memcpy(now->stamp, entry->stamp.data, entry->stamp.size);
    if (reply != NULL)
        *(struct receipt *)reply = (struct receipt){value, now->count, now->digest};
    leave(chain);
    return 0;
}

static void ask(struct tfs_machine *machine)
{
    chain_of(machine)->asked = true;
}

static void lead(struct tfs_machine *machine, uint64_t term)
{
    struct chain *chain = chain_of(machine);
    struct history *history = enter(chain);
    MUST((term == 0) != (chain->leading_term == 0));
    if (term > 0 && term < TFS_COUNT(history->leaders)) {
        /* A sole voter restarts in the same term. */
        MUST(history->leaders[term] == 0 || history->leaders[term] == chain->server->id);
        history->leaders[term] = chain->server->id;
    }
    chain->leading_term = term;
    leave(chain);
}

static int give(struct tfs_machine *machine, struct tfs_buffer *stamp, struct tfs_buffer *state,
                struct tfs_error *error)
{
    (void)error;
    struct chain *chain = chain_of(machine);
    enter(chain);
    tfs_buffer_put(stamp, chain->saved.stamp, chain->saved.stamp_size);
    tfs_buffer_put_u64(state, chain->saved.count);
    tfs_buffer_put_u64(state, chain->saved.digest);
    leave(chain);
    return 0;
}

static int install(struct tfs_machine *machine, uint64_t server_id, struct tfs_slice stamp,
                   struct tfs_slice state, struct tfs_error *error)
{
    struct chain *chain = chain_of(machine);
    struct tfs_cursor cursor = tfs_cursor_of(state);
    struct chain_state installed = {.count = tfs_cursor_u64(&cursor), .stamp_size = stamp.size};
    installed.digest = tfs_cursor_u64(&cursor);
    if (cursor.failed)
        return tfs_fail(error, EAGAIN, "the state is not all there");
    MUST(server_id != chain->server->id && stamp.size <= sizeof installed.stamp);
    memcpy(installed.stamp, stamp.data, stamp.size);
    stall(chain);
    enter(chain);
    MUST(installed.count > chain->now.count);
    chain->now = chain->saved = installed;
    chain->installs++;
    leave(chain);
    return 0;
}

void chain_init(struct chain *chain)
{
    chain->machine = (struct tfs_machine){apply, ask, lead, give, install};
    chain->now = chain->saved;
}

uint64_t chain_count(struct chain *chain)
{
    enter(chain);
    uint64_t count = chain->now.count;
    leave(chain);
    return count;
}

void chain_save(struct chain *chain)
{
    struct tfs_error error;
    enter(chain);
    struct chain_state saved = chain->saved = chain->now;
    leave(chain);
    OK(tfs_group_snapshot_taken(chain->group, (struct tfs_slice){saved.stamp, saved.stamp_size},
                                &error));
    int code = tfs_raftlog_trim(chain->server->raftlog, &error);
    MUST(code == 0 || faulty_disk_counts(chain->server->disk).faults > 0 || code == EIO);
}

static bool begin_use(struct chain *chain)
{
    enter(chain);
    bool serving = chain->server->serving;
    chain->server->calls += serving;
    leave(chain);
    return serving;
}

static int64_t deadline_after(int64_t timeout_ms)
{
    return fleet_now_us() + timeout_ms * TFS_MILLISECOND_US;
}

int chain_add(struct chain *chain, uint64_t value, size_t size, int64_t timeout_ms,
              struct tfs_error *error)
{
    if (!begin_use(chain))
        return tfs_fail(error, ESRCH, "the server is down");
    char *command = malloc(size);
    MUST(command != NULL);
    memset(command, (int)(value % 251), size);
    memcpy(command, &value, sizeof value);
    struct receipt receipt = {0};
    uint64_t before = fleet_applied(chain->server->fleet, chain->number);
    int code = tfs_group_propose_until(chain->group, (struct tfs_slice){command, size},
                                       deadline_after(timeout_ms), &receipt, error);
    free(command);
    struct history *history = enter(chain);
    MUST(code != 0 || (receipt.value == value && receipt.count > before &&
                       history->digests.items[receipt.count - 1] == receipt.digest));
    chain->server->calls--;
    leave(chain);
    return code;
}

int chain_fence(struct chain *chain, int64_t timeout_ms, struct tfs_error *error)
{
    if (!begin_use(chain))
        return tfs_fail(error, ESRCH, "the server is down");
    uint64_t before = fleet_applied(chain->server->fleet, chain->number);
    int code = tfs_group_fence(chain->group, deadline_after(timeout_ms), error);
    enter(chain);
    MUST(code != 0 || chain->now.count >= before);
    chain->server->calls--;
    leave(chain);
    return code;
}

static void *run_call(void *context)
{
    struct call *call = context;
    call->code = call->size == 0 ? chain_fence(call->chain, call->timeout_ms, &call->error)
                                 : chain_add(call->chain, (uint64_t)fleet_now_us(), call->size,
                                             call->timeout_ms, &call->error);
    call->done = true;
    return NULL;
}

void call_begin(struct call *call)
{
    MUST(pthread_create(&call->thread, NULL, run_call, call) == 0);
}

int call_end(struct call *call, struct tfs_error *error)
{
    AWAIT(call->chain->server->fleet, call->done);
    pthread_join(call->thread, NULL);
    *error = call->error;
    return call->code;
}

int call_make(struct chain *chain, size_t size, int64_t timeout_ms, struct tfs_error *error)
{
    struct call call = {chain, size, .timeout_ms = timeout_ms};
    call_begin(&call);
    return call_end(&call, error);
}
