/* A tablet's files and log entries as text, for people. */
#pragma once

#include "base/frame.h"

extern const struct tfs_format tfs_manifest_format;

int tfs_manifest_dump(struct tfs_slice file, struct tfs_buffer *out, struct tfs_error *error);

/* Any CFile. An undo or redo file is shown as its changes. */
int tfs_part_dump(struct tfs_slice file, struct tfs_buffer *out, struct tfs_error *error);

/* A few words, with no line end, about an entry of a tablet's log. */
void tfs_command_describe(struct tfs_buffer *out, struct tfs_slice command);
