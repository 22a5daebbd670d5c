/* Turns a stream in a named encoding into UTF-8, by iconv. For one thread at a time. */
#pragma once

#include "base/buffer.h"

struct tfs_decoder;

/* The name must outlive it. */
int tfs_decoder_create(const char *encoding, struct tfs_decoder **out, struct tfs_error *error);
void tfs_decoder_destroy(struct tfs_decoder *decoder);

/* Takes some of the front of `bytes`, which may be cut anywhere; with none, it ends the stream.
 * `text` lasts until the next call. After EINVAL, it is what came before the bad bytes. */
int tfs_decode(struct tfs_decoder *decoder, struct tfs_slice *bytes, struct tfs_slice *text,
               struct tfs_error *error);
