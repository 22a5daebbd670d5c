/* A server's side of TFS_SERVICE_READ. Safe from any thread. */
#pragma once

#include "cluster/read/protocol.h"
#include "cluster/wire/wire.h"

struct tfs_reads;
struct tfs_server;

/* The server must outlive this. */
int tfs_reads_create(struct tfs_server *server, struct tfs_reads **out, struct tfs_error *error);
/* Lets go of all that readers hold. No request may be running. */
void tfs_reads_destroy(struct tfs_reads *reads);

int tfs_reads_serve(struct tfs_reads *reads, const struct tfs_wire_request *request,
                    struct tfs_buffer *reply, struct tfs_error *error);

/* For a client in the same process: TFS_READ_RELEASE, and with no copy _SCAN and _BYTES. */
void tfs_reads_release(struct tfs_reads *reads, uint64_t hold_id);
int tfs_reads_scan(struct tfs_reads *reads, uint64_t hold_id, uint64_t rowset_id,
                   const struct tfs_scan_spec *spec, struct tfs_source **out,
                   struct tfs_error *error);
int tfs_reads_bytes(struct tfs_reads *reads, uint64_t hold_id, uint64_t offset, void *data,
                    size_t size, struct tfs_error *error);
