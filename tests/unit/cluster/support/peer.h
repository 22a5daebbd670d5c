/* A wire with a few handlers, on a loopback port that the kernel picks. */
#pragma once

#include "base/monitor.h"
#include "cluster/wire/wire.h"
#include "support/unit.h"

#define PEER_PATIENCE_US (60 * TFS_SECOND_US)

enum peer_kind {
    PEER_ECHO,
    PEER_FAIL,   /* with EDOM, and the body as the message */
    PEER_BLOCK,  /* until the gate opens */
    PEER_RECORD, /* appends the body to `recorded` */
    PEER_WHO,    /* answers "CLUSTER SENDER" */
    PEER_KIND_COUNT
};

struct peer {
    struct tfs_env env;
    _Atomic int64_t skew_us; /* added to its clock */
    struct tfs_wire *wire;
    char address[32];
    struct tfs_monitor monitor; /* guards the rest */
    bool gate_open;
    size_t begun[PEER_KIND_COUNT];
    struct tfs_buffer recorded;
};

/* Fills in the handlers, and the address unless there is one. */
struct peer *peer_start(struct tfs_wire_options options);
void peer_destroy(struct peer *peer);

void peer_open_gate(struct peer *peer);
/* Waits until that many requests of the kind have reached their handler. */
void peer_await(struct peer *peer, enum peer_kind kind, size_t count);
size_t peer_begun(struct peer *peer, enum peer_kind kind);

/* Calls PEER_ECHO, and fails the test if a reply differs or a refusal may have been delivered. */
int peer_echo(struct peer *from, const char *to, enum tfs_lane lane, struct tfs_slice body,
              struct tfs_error *error);
