/* Three masters as one group, over a transport in memory. */
#include "base/cursor.h"
#include "base/file.h"
#include "cluster/master/master.h"
#include "support/faulty_disk.h"
#include "support/unit.h"

#include <pthread.h>
#include <unistd.h>

enum {
    MASTERS = 3,
    CLOCK_SPEED = 5, /* so that elections are quick */
    MAX_TRIES = 60000,
};

struct member {
    struct tfs_transport transport;
    struct trio *trio;
    uint64_t id;
    struct unit_world *world;
    struct tfs_raftlog *raftlog;
    struct tfs_master *master;
};

struct trio {
    struct member members[MASTERS];
    pthread_mutex_t mutex;     /* guards `packets` */
    struct tfs_buffer packets; /* each is from:u8  to:u8  bytes:slice */
    atomic_bool stopping;
};

static void send_packet(struct tfs_transport *transport, uint64_t to, enum tfs_lane lane,
                        struct tfs_slice packet)
{
    (void)lane;
    struct member *member = TFS_CONTAINER(transport, struct member, transport);
    pthread_mutex_lock(&member->trio->mutex);
    tfs_buffer_put(&member->trio->packets, (uint8_t[]){member->id, to}, 2);
    tfs_buffer_put_slice(&member->trio->packets, packet);
    pthread_mutex_unlock(&member->trio->mutex);
}

static void *pump(void *context)
{
    struct tfs_error error;
    for (struct trio *trio = context; !trio->stopping; usleep(500)) {
        for (size_t i = 0; i < MASTERS; i++)
            tfs_raftlog_tick(trio->members[i].raftlog);
        pthread_mutex_lock(&trio->mutex);
        struct tfs_buffer packets = trio->packets;
        trio->packets = (struct tfs_buffer){0};
        pthread_mutex_unlock(&trio->mutex);
        for (struct tfs_cursor cursor = tfs_cursor_of(tfs_buffer_slice(&packets));
             cursor.left > 0;) {
            uint8_t from = tfs_cursor_u8(&cursor);
            struct tfs_raftlog *raftlog = trio->members[tfs_cursor_u8(&cursor) - 1].raftlog;
            OK(tfs_raftlog_receive(raftlog, from, tfs_cursor_slice(&cursor), &error));
        }
        tfs_buffer_destroy(&packets);
    }
    return NULL;
}

static int64_t fast_clock(struct tfs_env *env)
{
    return tfs_env_system().monotonic_us(env) * CLOCK_SPEED;
}

static void open_master(struct member *member, bool create)
{
    struct tfs_error error;
    struct tfs_path path;
    OK(tfs_path_format(&path, &error, "%s/catalog", member->world->directory));
    OK(tfs_master_open(member->world->runtime, member->raftlog,
                       (struct tfs_voters){MASTERS, .ids = {1, 2, 3}}, path.text, create,
                       &member->master, &error));
}

static void close_master(struct member *member)
{
    tfs_master_destroy(member->master);
    member->master = NULL;
}

/* The table's id, or 0. */
static uint64_t id_of(struct member *member, const char *name)
{
    const struct tfs_catalog *catalog = tfs_master_catalog(member->master);
    const struct tfs_table *table = tfs_table_index_find(&catalog->tables, name);
    uint64_t id = table != NULL ? table->id : 0;
    tfs_catalog_release(catalog);
    return id;
}

/* Creates a table, or with an id renames it, on whichever master leads. */
static void name_table(struct trio *trio, uint64_t id, const char *name)
{
    struct tfs_error error;
    for (size_t i = 0; i < MAX_TRIES; i++, usleep(1000)) {
        struct tfs_master *master = trio->members[i % MASTERS].master;
        if (master == NULL)
            continue;
        struct tfs_master_command command = {id != 0 ? TFS_MASTER_RENAME : TFS_MASTER_CREATE,
                                             .table = &(struct tfs_table){.id = id, .name = name}};
        int code = tfs_master_propose(master, &command, TFS_NO_DEADLINE, NULL, &error);
        if (code == 0 || code == EEXIST)
            return;
        assert_true(code == EREMOTE || code == ENOLINK);
    }
    fail_msg("no master took the change");
}

static void await_table(struct member *member, const char *name)
{
    for (size_t i = 0; id_of(member, name) == 0; i++, usleep(1000))
        assert_in_range(i, 0, MAX_TRIES);
}

TEST(a_master_that_missed_trimmed_changes_copies_the_catalog_and_keeps_it)
{
    struct tfs_error error;
    struct trio trio = {.mutex = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < MASTERS; i++) {
        struct member *member = &trio.members[i];
        *member =
            (struct member){{send_packet}, &trio, i + 1, .world = unit_world_create(TFS_MIB, 1)};
        faulty_disk_skip_syncs(&member->world->env);
        member->world->env.monotonic_us = fast_clock;
        OK(tfs_raftlog_open(member->world->runtime, member->world->directory, member->id,
                            &member->raftlog, &error));
        OK(tfs_raftlog_connect(member->raftlog, &member->transport, &error));
        tfs_raftlog_retain(member->raftlog, 0);
        open_master(member, true);
    }
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, pump, &trio), 0);
    struct member *absent = &trio.members[2];
    name_table(&trio, 0, "a");
    name_table(&trio, 0, "b");
    await_table(absent, "b");
    close_master(absent);
    name_table(&trio, 2, "spare");
    name_table(&trio, 3, "a");
    name_table(&trio, 2, "b");
    name_table(&trio, 0, "c");
    /* A leader that has just started has no entry from before its snapshot. */
    for (size_t i = 0; i < 2; i++)
        await_table(&trio.members[i], "c");
    for (size_t i = 0; i < 2; i++)
        close_master(&trio.members[i]);
    for (size_t i = 0; i < MASTERS; i++)
        open_master(&trio.members[i], false);
    await_table(absent, "c");
    name_table(&trio, 0, "d");
    await_table(absent, "d");
    for (size_t i = 0; i < MASTERS; i++)
        close_master(&trio.members[i]);
    trio.stopping = true;
    pthread_join(thread, NULL);

    open_master(absent, false);
    assert_int_equal(id_of(absent, "a"), 3);
    assert_int_equal(id_of(absent, "b"), 2);
    assert_int_equal(id_of(absent, "c"), 4);
    close_master(absent);
    for (size_t i = 0; i < MASTERS; i++) {
        tfs_raftlog_destroy(trio.members[i].raftlog);
        unit_world_destroy(trio.members[i].world);
    }
    tfs_buffer_destroy(&trio.packets);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_master_that_missed_trimmed_changes_copies_the_catalog_and_keeps_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
