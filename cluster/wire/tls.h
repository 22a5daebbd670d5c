/* TLS 1.3 with a pre-shared key, as a filter of bytes. */
#pragma once

#include "base/buffer.h"
#include "base/env.h"

struct tfs_tls_key;

/* Every byte of the file counts. EINVAL unless there are 32 to 4,096 of them. */
int tfs_tls_key_load(struct tfs_env *env, const char *path, struct tfs_tls_key **out,
                     struct tfs_error *error);
void tfs_tls_key_destroy(struct tfs_tls_key *key);

/* One end of one connection, for one thread. A failure is final: EACCES if the peer has not shown
 * that it holds the key, and EPROTO after. */
struct tfs_tls;

int tfs_tls_create(const struct tfs_tls_key *key, bool client, struct tfs_tls **out,
                   struct tfs_error *error);
void tfs_tls_destroy(struct tfs_tls *tls);

/* True once the peer has shown that it holds the key. No plain byte passes before that. */
bool tfs_tls_ready(const struct tfs_tls *tls);
/* Takes bytes from the peer, and appends what they hold to `plain`. */
int tfs_tls_decrypt(struct tfs_tls *tls, struct tfs_slice bytes, struct tfs_buffer *plain,
                    struct tfs_error *error);
int tfs_tls_encrypt(struct tfs_tls *tls, struct tfs_slice plain, struct tfs_error *error);
/* Appends what is due to the peer: the handshake, encrypted bytes, or the reason for a failure. */
void tfs_tls_drain(struct tfs_tls *tls, struct tfs_buffer *out);
