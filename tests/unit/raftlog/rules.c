/* One real server, whose two peers are played by the test, message by message. */
#include "support/fleet.h"

#include "raftlog/group/group.h"

#include <unistd.h>
#include <utlist.h>

struct stage {
    struct fleet *fleet;
    struct server *server;
    struct chain *chain;
    TFS_LIST(struct tfs_message) heard; /* without their bodies */
    uint64_t sender_revision, configuration_revision;
};

static struct stage stage_open_among(size_t founder_count)
{
    struct fleet *fleet = fleet_create(1, 3, 1);
    fleet->founders.count = founder_count;
    fleet->scripted = true;
    server_start(&fleet->servers[1]);
    return (struct stage){
        .fleet = fleet, .server = &fleet->servers[1], .chain = fleet->servers[1].chains};
}

static struct stage stage_open(void)
{
    return stage_open_among(3);
}

static void stage_close(struct stage *stage)
{
    fleet_destroy(stage->fleet);
    free(stage->heard.items);
}

static void say(struct stage *stage, uint64_t from, struct tfs_message message)
{
    struct tfs_error error;
    struct tfs_buffer packet = {0};
    message.group_id = 1;
    message.revision = stage->sender_revision;
    tfs_message_encode(&packet, &message);
    OK(tfs_raftlog_receive(stage->server->raftlog, from, tfs_buffer_slice(&packet), &error));
    tfs_buffer_destroy(&packet);
}

#define SAY(stage, from, what, ...) \
    say(stage, from, (struct tfs_message){.kind = TFS_MESSAGE_##what, __VA_ARGS__})

/* Sends `count` commands of the sender's term, after (index, log_term). */
static void append(struct stage *stage, uint64_t from, uint64_t term, uint64_t index,
                   uint64_t log_term, size_t count, uint64_t commit)
{
    struct tfs_buffer body = {0};
    struct tfs_record entry = {TFS_RECORD_COMMAND, 1, term, .data = tfs_slice_of("8 bytes.")};
    for (size_t i = 0; i < count; i++)
        tfs_message_put_entry(&body, &entry);
    SAY(stage, from, APPEND, .term = term, .index = index, .log_term = log_term, .mark = commit,
        .count = count, .body = tfs_buffer_slice(&body));
    tfs_buffer_destroy(&body);
}

/* Sends a configuration: a digit for each voter, and a letter from a for each learner. */
static void configure(struct stage *stage, uint64_t from, uint64_t term, uint64_t index,
                      uint64_t log_term, uint64_t entry_term, const char *names)
{
    struct tfs_membership members = {.revision = stage->configuration_revision,
                                     .count = strlen(names)};
    for (size_t i = 0; i < members.count; i++)
        members.items[i] = (struct tfs_group_member){.id = names[i] & 15, .votes = names[i] < 'a'};
    struct tfs_buffer data = {0};
    struct tfs_buffer body = {0};
    tfs_configuration_encode(&data, &members);
    tfs_message_put_entry(&body, &(struct tfs_record){TFS_RECORD_CONFIGURATION, 1, entry_term,
                                                      .data = tfs_buffer_slice(&data)});
    SAY(stage, from, APPEND, .term = term, .index = index, .log_term = log_term, .count = 1,
        .body = tfs_buffer_slice(&body));
    tfs_buffer_destroy(&data);
    tfs_buffer_destroy(&body);
}

static void send_snapshot(struct stage *stage, uint64_t term, uint64_t index, size_t state_bytes)
{
    struct tfs_buffer voters = {0};
    struct tfs_buffer stamp = {0};
    struct tfs_buffer body = {0};
    tfs_configuration_of(&voters, stage->fleet->founders);
    tfs_stamp_encode(&stamp, &(struct tfs_stamp){index, term, 1, tfs_buffer_slice(&voters)});
    tfs_buffer_put_slice(&body, tfs_buffer_slice(&stamp));
    tfs_buffer_put_slice(&body, (struct tfs_slice){(char *)(uint64_t[]){index, 0}, state_bytes});
    SAY(stage, 2, SNAPSHOT, .term = term, .index = index, .log_term = term,
        .body = tfs_buffer_slice(&body));
    tfs_buffer_destroy(&voters);
    tfs_buffer_destroy(&stamp);
    tfs_buffer_destroy(&body);
}

static void collect(struct stage *stage)
{
    struct tfs_error error;
    pthread_mutex_lock(&stage->fleet->mutex);
    while (stage->fleet->packets != NULL) {
        struct packet *packet = stage->fleet->packets;
        struct tfs_cursor cursor = {packet->bytes.data + 1, packet->bytes.size - 1, false};
        for (struct tfs_message message; cursor.left > 0;) {
            MUST(tfs_message_decode(&cursor, &message));
            message.peer = packet->to;
            OK(TFS_PUSH(&stage->heard, message, &error));
        }
        DL_DELETE(stage->fleet->packets, packet);
        tfs_buffer_destroy(&packet->bytes);
        free(packet);
    }
    pthread_mutex_unlock(&stage->fleet->mutex);
}

/* Takes the first message of that kind for that server, and forgets those before it. */
static bool take(struct stage *stage, uint64_t to, enum tfs_message_kind kind,
                 struct tfs_message *out)
{
    collect(stage);
    for (size_t i = 0; i < stage->heard.count; i++) {
        *out = stage->heard.items[i];
        if (out->peer == to && out->kind == kind) {
            stage->heard.count -= i + 1;
            memmove(stage->heard.items, stage->heard.items + i + 1,
                    stage->heard.count * sizeof *out);
            return true;
        }
    }
    return false;
}

static struct tfs_message hear(struct stage *stage, uint64_t to, enum tfs_message_kind kind)
{
    struct tfs_message message;
    bool heard = false;
    AWAIT(stage->fleet, heard || (heard = take(stage, to, kind, &message)));
    return message;
}

/* The next append for server 2 that has entries. */
static struct tfs_message hear_entries(struct stage *stage)
{
    struct tfs_message message;
    while ((message = hear(stage, 2, TFS_MESSAGE_APPEND)).count == 0)
        continue;
    return message;
}

static uint64_t applied_index(struct stage *stage)
{
    return tfs_group_status(stage->chain->group).applied_index;
}

/* Server 1 comes to lead term 2, with its barrier at index 2 not yet committed. */
static void elect(struct stage *stage)
{
    tfs_group_stand(stage->chain->group);
    assert_int_equal(hear(stage, 2, TFS_MESSAGE_VOTE).flags, TFS_MESSAGE_PRE_VOTE);
    SAY(stage, 2, VOTED, .flags = TFS_MESSAGE_PRE_VOTE | TFS_MESSAGE_GRANTED, .term = 2);
    assert_int_equal(hear(stage, 2, TFS_MESSAGE_VOTE).flags, 0);
    SAY(stage, 2, VOTED, .flags = TFS_MESSAGE_GRANTED, .term = 2);
    assert_int_equal(hear(stage, 2, TFS_MESSAGE_APPEND).index, 1);
    SAY(stage, 2, APPENDED, .term = 2, .index = 1);
    assert_int_equal(hear_entries(stage).index, 1);
}

static void commit_barrier(struct stage *stage)
{
    SAY(stage, 2, APPENDED, .term = 2, .index = 2);
    AWAIT(stage->fleet, stage->chain->leading_term == 2);
}

/* Lets a test hold the disk in the middle of its nth sync from now. */
static struct {
    int (*sync)(struct tfs_env *, int handle);
    atomic_int begun, allowed;
} gate;

static int gated_sync(struct tfs_env *env, int handle)
{
    for (int number = ++gate.begun; number > gate.allowed;)
        usleep(100);
    return gate.sync(env, handle);
}

static void hold_syncs(struct stage *stage)
{
    struct tfs_env *env = faulty_disk_env(stage->server->disk);
    gate.sync = env->sync;
    gate.begun = gate.allowed = 0;
    env->sync = gated_sync;
}

TEST(a_vote_is_durable_before_it_is_heard)
{
    struct tfs_message message;
    struct stage stage = stage_open();
    hold_syncs(&stage);
    SAY(&stage, 2, VOTE, .term = 2, .index = 1, .log_term = 1);
    AWAIT(stage.fleet, gate.begun == 1);
    assert_false(take(&stage, 2, TFS_MESSAGE_VOTED, &message));
    gate.allowed = INT32_MAX;
    assert_int_equal(hear(&stage, 2, TFS_MESSAGE_VOTED).flags, TFS_MESSAGE_GRANTED);
    server_crash(stage.server);
    server_start(stage.server);
    SAY(&stage, 3, VOTE, .term = 2, .index = 1, .log_term = 1);
    assert_int_equal(hear(&stage, 3, TFS_MESSAGE_VOTED).flags, 0);
    stage_close(&stage);
}

TEST(a_truncation_cancels_the_report_that_it_overtook)
{
    struct stage stage = stage_open();
    hold_syncs(&stage);
    append(&stage, 2, 2, 1, 1, 3, 1);
    AWAIT(stage.fleet, gate.begun == 1);
    append(&stage, 3, 3, 1, 1, 1, 2);
    gate.allowed = 1;
    AWAIT(stage.fleet, gate.begun == 2);
    /* Entry 2 is committed, but the one that is stored has been replaced. */
    assert_int_equal(applied_index(&stage), 1);
    gate.allowed = INT32_MAX;
    assert_int_equal(hear(&stage, 3, TFS_MESSAGE_APPENDED).index, 2);
    server_crash(stage.server);
    server_start(stage.server);
    assert_int_equal(tfs_group_status(stage.chain->group).last_index, 2);
    append(&stage, 3, 3, 2, 3, 0, 2);
    AWAIT(stage.fleet, chain_count(stage.chain) == 1);
    stage_close(&stage);
}

TEST(a_commit_index_that_goes_back_undoes_nothing)
{
    struct tfs_error error;
    struct stage stage = stage_open();
    append(&stage, 2, 2, 1, 1, 3, 4);
    AWAIT(stage.fleet, applied_index(&stage) == 4);
    append(&stage, 2, 2, 2, 2, 0, 9);
    struct tfs_slice stamp = {stage.chain->now.stamp, stage.chain->now.stamp_size};
    OK(tfs_group_snapshot_taken(stage.chain->group, stamp, &error));
    assert_int_equal(chain_count(stage.chain), 3);
    stage_close(&stage);
}

TEST(a_snapshot_is_acknowledged_only_once_the_machine_has_it)
{
    struct tfs_message message;
    struct stage stage = stage_open();
    stage.chain->stalled = true;
    send_snapshot(&stage, 2, 50, 16);
    AWAIT(stage.fleet, stage.chain->stalls == 1);
    append(&stage, 2, 2, 1, 1, 3, 4);
    fleet_jump(stage.fleet, (int64_t)10 * TFS_ELECTION_MS);
    while (take(&stage, 2, TFS_MESSAGE_APPENDED, &message))
        assert_int_equal(message.index + message.mark, 0);
    assert_int_equal(tfs_group_status(stage.chain->group).last_index, 1);

    /* The log's reset is lost. */
    faulty_disk_cut_power(stage.server->disk, 1);
    stage.chain->stalled = false;
    AWAIT(stage.fleet, stage.chain->installs == 1);
    for (uint64_t last = 50; last <= 51; last++) {
        server_crash(stage.server);
        server_start(stage.server);
        assert_int_equal(tfs_group_status(stage.chain->group).last_index, last);
        append(&stage, 2, 2, last, 2, 1, 50);
        while (hear(&stage, 2, TFS_MESSAGE_APPENDED).index != last + 1)
            continue;
    }
    stage_close(&stage);
}

TEST(a_failed_install_is_tried_again_and_old_entries_then_do_no_harm)
{
    struct stage stage = stage_open();
    send_snapshot(&stage, 2, 50, 3);
    AWAIT(stage.fleet, (send_snapshot(&stage, 2, 50, 16), applied_index(&stage) == 50));
    configure(&stage, 3, 3, 0, 0, 1, "123");
    assert_int_equal(hear(&stage, 3, TFS_MESSAGE_APPENDED).index, 50);
    assert_int_equal(stage.chain->installs, 1);
    stage_close(&stage);
}

TEST(those_in_an_old_term_learn_the_new_one_and_nothing_else)
{
    struct stage stage = stage_open();
    append(&stage, 2, 7, 1, 1, 0, 1);
    SAY(&stage, 3, VOTE, .flags = TFS_MESSAGE_PRE_VOTE, .term = 2, .index = 1, .log_term = 1);
    struct tfs_message reply = hear(&stage, 3, TFS_MESSAGE_VOTED);
    assert_int_equal(reply.term, 7);
    assert_int_equal(reply.flags, TFS_MESSAGE_PRE_VOTE);
    append(&stage, 3, 2, 1, 1, 1, 1);
    reply = hear(&stage, 3, TFS_MESSAGE_APPENDED);
    assert_int_equal(reply.term, 7);
    assert_int_equal(reply.index + reply.mark, 0);
    SAY(&stage, 3, FENCE, .term = 6, .mark = 1);
    SAY(&stage, 3, FENCE, .term = 7, .mark = 2);
    assert_int_equal(hear(&stage, 3, TFS_MESSAGE_FENCED).mark, 2);
    stage_close(&stage);
}

TEST(a_fence_needs_the_barrier_and_a_round_that_began_after_it)
{
    struct tfs_error error;
    struct stage stage = stage_open();
    elect(&stage);
    struct call early = {stage.chain, .timeout_ms = 1};
    call_begin(&early);
    SAY(&stage, 2, FENCED, .term = 2, .index = 1, .mark = hear(&stage, 2, TFS_MESSAGE_FENCE).mark);
    fleet_jump(stage.fleet, 1);
    REFUSED(call_end(&early, &error), ETIMEDOUT, "confirm");
    assert_int_equal(stage.chain->leading_term, 0);
    commit_barrier(&stage);

    struct call late = {stage.chain, .timeout_ms = 1};
    call_begin(&late);
    uint64_t round = hear(&stage, 2, TFS_MESSAGE_FENCE).mark;
    SAY(&stage, 3, FENCED, .term = 2, .index = 1, .mark = round - 1);
    SAY(&stage, 3, FENCED, .term = 1, .index = 1, .mark = round);
    SAY(&stage, 3, FENCED, .term = 2, .index = 2, .mark = round);
    fleet_jump(stage.fleet, 1);
    REFUSED(call_end(&late, &error), ETIMEDOUT, "confirm");
    stage_close(&stage);
}

TEST(a_stale_rejection_moves_nothing_and_an_idle_group_sends_at_once)
{
    struct tfs_error error;
    struct stage stage = stage_open();
    elect(&stage);
    commit_barrier(&stage);
    /* Two heartbeats with no reply to the second, after which the library only probes. */
    fleet_jump(stage.fleet, TFS_HEARTBEAT_MS);
    fleet_jump(stage.fleet, TFS_HEARTBEAT_MS);
    SAY(&stage, 2, APPENDED, .term = 2, .mark = 2, .index = 0);
    REFUSED(chain_add(stage.chain, 1, 8, 0, &error), ETIMEDOUT, "in time");
    struct tfs_message sent = hear_entries(&stage);
    assert_int_equal(sent.index, 2);
    assert_int_equal(sent.count, 1);
    stage_close(&stage);
}

TEST(a_truncation_goes_back_to_the_configuration_before)
{
    struct stage stage = stage_open();
    configure(&stage, 2, 2, 1, 1, 2, "123d");
    configure(&stage, 2, 2, 2, 2, 2, "123de");
    assert_int_equal(tfs_group_members(stage.chain->group).count, 5);
    append(&stage, 3, 3, 2, 2, 1, 0);
    struct tfs_membership members = tfs_group_members(stage.chain->group);
    assert_int_equal(members.count, 4);
    assert_int_equal(members.index, 2);
    stage_close(&stage);
}

TEST(a_learner_votes_once_its_leader_is_silent_and_an_empty_newcomer_never)
{
    struct stage stage = stage_open_among(0);
    SAY(&stage, 2, VOTE, .term = 2, .index = 3, .log_term = 1);
    assert_int_equal(hear(&stage, 2, TFS_MESSAGE_VOTED).flags, 0);
    configure(&stage, 2, 2, 0, 0, 1, "2");
    configure(&stage, 2, 2, 1, 1, 2, "2a");
    SAY(&stage, 2, VOTE, .term = 3, .index = 3, .log_term = 2);
    assert_int_equal(hear(&stage, 2, TFS_MESSAGE_VOTED).flags, 0);
    fleet_jump(stage.fleet, TFS_ELECTION_MS + TFS_TICK_MS);
    SAY(&stage, 2, VOTE, .term = 3, .index = 3, .log_term = 2);
    assert_int_equal(hear(&stage, 2, TFS_MESSAGE_VOTED).flags, TFS_MESSAGE_GRANTED);
    stage_close(&stage);
}

/* Neither with time, nor after a restart, nor when it is asked. */
static void expect_no_vote(struct stage *stage, uint64_t term, uint64_t last_index)
{
    AWAIT_AT_ONCE(stage->fleet, tfs_wal_state(stage->chain->group->log).last_index == last_index);
    for (int life = 0; life < 2; life++) {
        struct tfs_message message;
        fleet_jump(stage->fleet, (int64_t)4 * TFS_ELECTION_MS);
        assert_int_equal(tfs_group_leader(stage->chain->group), 0);
        assert_false(take(stage, 2, TFS_MESSAGE_VOTE, &message));
        SAY(stage, 2, VOTE, .flags = TFS_MESSAGE_PRE_VOTE, .term = term + 1, .index = 99,
            .log_term = term);
        assert_int_equal(hear(stage, 2, TFS_MESSAGE_VOTED).flags, TFS_MESSAGE_PRE_VOTE);
        server_crash(stage->server);
        server_start(stage->server);
    }
}

TEST(a_server_that_returns_is_not_the_voter_that_it_was)
{
    struct stage stage = stage_open_among(0);
    struct tfs_message message;
    chain_wipe(stage.chain);
    SAY(&stage, 3, FENCE, .term = 1, .index = 1, .mark = 1);
    SAY(&stage, 3, VOTE, .term = 7, .index = 3, .log_term = 1);
    configure(&stage, 3, 7, 0, 0, 1, "13");
    fleet_deliver(stage.fleet);
    assert_false(take(&stage, 3, TFS_MESSAGE_FENCED, &message));
    assert_int_equal(tfs_group_status(stage.chain->group).term, 0);

    stage.sender_revision = stage.chain->revision;
    configure(&stage, 2, 2, 0, 0, 1, "1");
    expect_no_vote(&stage, 2, 1);
    configure(&stage, 2, 2, 1, 1, 1, "1b");
    expect_no_vote(&stage, 2, 2);
    configure(&stage, 2, 2, 2, 1, 1, "12");
    expect_no_vote(&stage, 2, 3);
    configure(&stage, 2, 2, 3, 1, 2, "2");
    stage.configuration_revision = stage.chain->revision;
    configure(&stage, 2, 2, 4, 2, 2, "2a");
    fleet_jump(stage.fleet, TFS_ELECTION_MS + TFS_TICK_MS);
    SAY(&stage, 2, VOTE, .term = 3, .index = 6, .log_term = 2);
    assert_int_equal(hear(&stage, 2, TFS_MESSAGE_VOTED).flags, TFS_MESSAGE_GRANTED);
    stage_close(&stage);
}

TEST(a_sole_voter_sends_only_what_it_has_stored)
{
    struct tfs_error error;
    struct stage stage = stage_open_among(1);
    hold_syncs(&stage);
    gate.allowed = 1;
    REFUSED(
        tfs_group_set_voters(stage.chain->group, (struct tfs_voters){2, .ids = {1, 2}}, 0, &error),
        EINPROGRESS, "changing its voters");
    SAY(&stage, 2, APPENDED, .term = 1, .mark = hear(&stage, 2, TFS_MESSAGE_APPEND).index);
    /* Entry 2 adds the learner, and entry 3 promotes it. */
    assert_int_equal(hear_entries(&stage).index, 0);
    assert_int_equal(hear_entries(&stage).index, 1);
    SAY(&stage, 2, APPENDED, .term = 1, .index = 1);
    SAY(&stage, 2, APPENDED, .term = 1, .index = 2);
    AWAIT(stage.fleet, gate.begun == 2);
    assert_int_equal(tfs_group_status(stage.chain->group).last_index, 3);
    fleet_jump(stage.fleet, (int64_t)2 * TFS_HEARTBEAT_MS);
    tfs_lock(&stage.chain->group->lock);
    uint64_t sent_index = stage.chain->group->peers.items[0].sent_index;
    tfs_unlock(&stage.chain->group->lock);
    assert_int_equal(sent_index, 2);
    gate.allowed = INT32_MAX;
    assert_int_equal(hear_entries(&stage).index, 2);
    stage_close(&stage);
}

TEST(a_change_waits_for_the_barrier_and_for_every_voter_to_hold_the_last)
{
    struct tfs_error error;
    struct stage stage = stage_open();
    struct tfs_group *group = stage.chain->group;
    elect(&stage);
    SAY(&stage, 3, APPENDED, .term = 2, .index = 1);
    REFUSED(tfs_group_set_voters(group, (struct tfs_voters){5, .ids = {1, 2, 3, 4, 5}}, 0, &error),
            EINPROGRESS, "changing");
    assert_int_equal(tfs_group_members(group).count, 3);
    commit_barrier(&stage);
    SAY(&stage, 2, APPENDED, .term = 2, .index = 3);
    AWAIT(stage.fleet, tfs_group_members(group).committed);
    assert_int_equal(tfs_group_members(group).count, 4);
    SAY(&stage, 3, APPENDED, .term = 2, .index = 3);
    assert_int_equal(tfs_group_members(group).count, 5);
    stage_close(&stage);
}

TEST(a_candidate_that_is_cut_off_raises_its_term_only_once)
{
    struct stage stage = stage_open();
    tfs_group_stand(stage.chain->group);
    SAY(&stage, 2, VOTED, .flags = TFS_MESSAGE_PRE_VOTE | TFS_MESSAGE_GRANTED, .term = 2);
    while (hear(&stage, 2, TFS_MESSAGE_VOTE).flags != 0)
        continue;
    fleet_jump(stage.fleet, (int64_t)10 * TFS_ELECTION_MS);
    assert_int_equal(hear(&stage, 2, TFS_MESSAGE_VOTE).flags, TFS_MESSAGE_PRE_VOTE);
    assert_int_equal(tfs_group_status(stage.chain->group).term, 2);
    stage_close(&stage);
}

static int receive_bytes(struct stage *stage, struct tfs_slice bytes, struct tfs_error *error)
{
    return tfs_raftlog_receive(stage->server->raftlog, 2, bytes, error);
}

TEST(a_bad_packet_changes_nothing)
{
    static const struct tfs_message bad[] = {
        {0, .term = 9},
        {TFS_MESSAGE_KINDS, .term = 9},
        {TFS_MESSAGE_APPEND, .term = 0},
        {TFS_MESSAGE_APPEND, .term = UINT64_MAX},
        {TFS_MESSAGE_APPEND, .flags = 1, .term = 9},
        {TFS_MESSAGE_APPEND, .term = 9, .index = 1},
        {TFS_MESSAGE_APPEND, .term = 9, .index = 1, .log_term = 10},
        {TFS_MESSAGE_APPEND, .term = 9, .index = 1, .log_term = 1, .count = 1},
        /* An entry of a later term, a configuration of nobody, and a command as entry 1. */
        {TFS_MESSAGE_APPEND, .term = 9, .index = 1, .log_term = 1, .count = 1,
         .body = {"\3\12", 3}},
        {TFS_MESSAGE_APPEND, .term = 9, .index = 1, .log_term = 1, .count = 1, .body = {"\5\2", 3}},
        {TFS_MESSAGE_APPEND, .term = 9, .count = 1, .body = {"\3\1", 3}},
        {TFS_MESSAGE_SNAPSHOT, .term = 9, .index = 5, .log_term = 2, .body = {"\0", 2}},
    };
    struct tfs_error error;
    struct stage stage = stage_open();
    struct tfs_message good = {TFS_MESSAGE_APPEND, .group_id = 1, .term = 9};
    for (size_t i = 0; i < TFS_COUNT(bad); i++) {
        struct tfs_buffer packet = {0};
        tfs_message_encode(&packet, &good);
        for (size_t size = 2; size < packet.size; size++)
            REFUSED(receive_bytes(&stage, (struct tfs_slice){packet.data, size}, &error), EPROTO,
                    "message 1");
        tfs_message_encode(&packet, &bad[i]);
        REFUSED(receive_bytes(&stage, tfs_buffer_slice(&packet), &error), EPROTO, "message 2");
        tfs_buffer_destroy(&packet);
    }
    REFUSED(receive_bytes(&stage, tfs_slice_of(""), &error), EPROTO, "server 2: it is empty");
    REFUSED(receive_bytes(&stage, tfs_slice_of("\2"), &error), ENOTSUP, "version 2");
    say(&stage, 1, good);
    assert_int_equal(tfs_group_status(stage.chain->group).term, 1);
    say(&stage, 2, good);
    assert_int_equal(tfs_group_status(stage.chain->group).term, 9);
    stage_close(&stage);
}

TEST(tails_are_bounded_in_bytes)
{
    struct tfs_error error;
    struct tfs_tail_totals totals = {0};
    struct tfs_tail tail = {.totals = &totals};
    char *data = calloc(TFS_MIB, 1);
    for (uint64_t index = 1; index <= 40; index++) {
        assert_int_equal(tfs_tail_is_backed_up(&tail), index > 16);
        struct tfs_held *held = tfs_held_copy(
            &(struct tfs_record){TFS_RECORD_COMMAND, .index = index, .data = {data, TFS_MIB}});
        OK(tfs_tail_add(&tail, held, &error));
        tfs_held_release(held);
    }
    tfs_tail_evict(&tail, 0, 2);
    assert_non_null(tfs_tail_find(&tail, 3));
    while (tail.unsaved != NULL)
        tfs_tail_saved(&tail);
    tfs_tail_evict(&tail, 0, 40);
    assert_null(tfs_tail_find(&tail, 9));
    assert_int_equal(tfs_tail_find(&tail, 10)->record.index, 10);
    tfs_tail_destroy(&tail);
    assert_int_equal(totals.cached_bytes + totals.unsaved_bytes, 0);
    free(data);
}

static int apply_nothing(struct tfs_machine *machine, const struct tfs_entry *entry, void *reply,
                         struct tfs_error *error)
{
    (void)machine, (void)entry, (void)reply, (void)error;
    return 0;
}

TEST(opening_refuses_wrong_voters_and_a_machine_without_snapshots)
{
    static const struct {
        struct tfs_voters voters;
        int code;
        const char *words;
    } cases[] = {
        {{6, .ids = {1, 2, 3, 4, 5}}, EINVAL, "1 to 5"},
        {{3, .ids = {1, 2, 2}}, EINVAL, "must differ"},
        {{3, .ids = {2, 3, 4}}, EINVAL, "not among"},
        {{3, .ids = {1, 2, 3}}, ENOTSUP, "cannot be copied"},
    };
    struct tfs_error error;
    struct stage stage = stage_open();
    struct tfs_machine plain = {.apply = apply_nothing};
    struct tfs_group *group = NULL;
    for (size_t i = 0; i < TFS_COUNT(cases); i++)
        REFUSED(tfs_group_open_among(stage.server->raftlog, 2, cases[i].voters,
                                     (struct tfs_slice){0}, &plain, &group, &error),
                cases[i].code, cases[i].words);
    OK(tfs_group_open(stage.server->raftlog, 2, (struct tfs_slice){0}, &plain, &group, &error));
    OK(tfs_group_propose(group, tfs_slice_of(""), NULL, &error));
    REFUSED(tfs_group_set_voters(group, stage.fleet->founders, 0, &error), ENOTSUP,
            "cannot be copied");
    tfs_group_close(group);
    stage_close(&stage);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_vote_is_durable_before_it_is_heard),
        cmocka_unit_test(a_truncation_cancels_the_report_that_it_overtook),
        cmocka_unit_test(a_commit_index_that_goes_back_undoes_nothing),
        cmocka_unit_test(a_snapshot_is_acknowledged_only_once_the_machine_has_it),
        cmocka_unit_test(a_failed_install_is_tried_again_and_old_entries_then_do_no_harm),
        cmocka_unit_test(those_in_an_old_term_learn_the_new_one_and_nothing_else),
        cmocka_unit_test(a_fence_needs_the_barrier_and_a_round_that_began_after_it),
        cmocka_unit_test(a_stale_rejection_moves_nothing_and_an_idle_group_sends_at_once),
        cmocka_unit_test(a_truncation_goes_back_to_the_configuration_before),
        cmocka_unit_test(a_learner_votes_once_its_leader_is_silent_and_an_empty_newcomer_never),
        cmocka_unit_test(a_server_that_returns_is_not_the_voter_that_it_was),
        cmocka_unit_test(a_sole_voter_sends_only_what_it_has_stored),
        cmocka_unit_test(a_change_waits_for_the_barrier_and_for_every_voter_to_hold_the_last),
        cmocka_unit_test(a_candidate_that_is_cut_off_raises_its_term_only_once),
        cmocka_unit_test(a_bad_packet_changes_nothing),
        cmocka_unit_test(tails_are_bounded_in_bytes),
        cmocka_unit_test(opening_refuses_wrong_voters_and_a_machine_without_snapshots),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
