/* Whole lines of UTF-8, in another encoding. The bytes of a line do not depend on the lines before
 * it, so any part of a file can be made on its own. For one thread at a time. */
#pragma once

#include "base/buffer.h"

struct tfs_transcoder;

/* `encoding` is a name that iconv knows, and must outlive the transcoder. */
int tfs_transcoder_create(const char *encoding, struct tfs_transcoder **out,
                          struct tfs_error *error);
void tfs_transcoder_destroy(struct tfs_transcoder *transcoder);

/* Appends what a file in the encoding begins with. `with_bom` asks for a byte order mark even if
 * that is optional, unless the encoding has none. */
void tfs_transcoder_begin(struct tfs_transcoder *transcoder, bool with_bom, struct tfs_buffer *out);

/* EINVAL, naming the character, if the encoding lacks one. */
int tfs_transcode(struct tfs_transcoder *transcoder, struct tfs_slice lines, struct tfs_buffer *out,
                  struct tfs_error *error);
