/* The faults and operations that are counted, each when it takes effect. */
#pragma once

#define SIM_TALLIES(X)                                     \
    X(SIM_LOST_WRITE, "lost writes")                       \
    X(SIM_TORN_WRITE, "torn writes")                       \
    X(SIM_REORDERED_WRITE, "reordered writes")             \
    X(SIM_LOST_NAME, "lost changes of names")              \
    X(SIM_FAILED_SYNC, "failed fsyncs")                    \
    X(SIM_NO_SPACE, "writes to a full disk")               \
    X(SIM_FLIPPED_BIT, "flipped bits")                     \
    X(SIM_POWER_CUT, "power cuts")                         \
    X(SIM_BLACKOUT, "power cuts of every server")          \
    X(SIM_SERVER_KILL, "killed servers")                   \
    X(SIM_SERVER_STOP, "stopped servers")                  \
    X(SIM_CLIENT_KILL, "killed clients")                   \
    X(SIM_PAUSE, "paused processes")                       \
    X(SIM_STALL, "stalled threads")                        \
    X(SIM_DROPPED, "dropped messages")                     \
    X(SIM_DELAYED, "delayed messages")                     \
    X(SIM_REPEATED, "repeated messages")                   \
    X(SIM_RESET, "broken connections")                     \
    X(SIM_PARTITION, "two-way partitions")                 \
    X(SIM_ONE_WAY, "one-way partitions")                   \
    X(SIM_CLOCK_JUMP, "clock jumps")                       \
    X(SIM_OPERATION, "operations")                         \
    X(SIM_SMALL_BATCH, "small batches")                    \
    X(SIM_BULK_BATCH, "bulk batches")                      \
    X(SIM_SPANNING_BATCH, "batches of several tablets")    \
    X(SIM_WIDE_BATCH, "batches of wide tables")            \
    X(SIM_REPLACE, "replaces")                             \
    X(SIM_WHERE_REPLACE, "deletes and replaces by where/") \
    X(SIM_WHERE_UPDATE, "compare-and-sets")                \
    X(SIM_REFUSED_BATCH, "refused batches")                \
    X(SIM_DOUBT_COMMITTED, "batches in doubt, committed")  \
    X(SIM_DOUBT_ABORTED, "batches in doubt, aborted")      \
    X(SIM_SNAPSHOT, "snapshots")                           \
    X(SIM_PAST_SNAPSHOT, "snapshots of the past")          \
    X(SIM_FOLLOWER_SNAPSHOT, "snapshots from followers")   \
    X(SIM_ROWSET_READ, "snapshots read by rowset")         \
    X(SIM_ROW_READ, "row reads")                           \
    X(SIM_CREATE, "created tables")                        \
    X(SIM_DROP, "dropped tables")                          \
    X(SIM_ALTER, "alters")                                 \
    X(SIM_ADD_KEY, "added primary keys")                   \
    X(SIM_SPLIT, "splits")                                 \
    X(SIM_FLUSH, "flushes")                                \
    X(SIM_COMPACTION, "compactions")                       \
    X(SIM_COPY, "copied replicas")                         \
    X(SIM_ADD_SERVER, "added servers")                     \
    X(SIM_DRAIN, "drained servers")                        \
    X(SIM_REPLACE_SERVER, "replaced servers")              \
    X(SIM_ADD_MASTER, "added masters")                     \
    X(SIM_REMOVE_MASTER, "removed masters")

#define SIM_TALLY_ID(id, name) id,

enum sim_tally {
    SIM_TALLIES(SIM_TALLY_ID) SIM_TALLY_COUNT
};
