/* A CFile as text, for people. */
#pragma once

#include "base/frame.h"

extern const struct tfs_format tfs_cfile_format;

/* Verifies a whole CFile, and appends its index and then its rows. EIO if it is damaged. */
int tfs_cfile_dump(struct tfs_slice file, struct tfs_buffer *out, struct tfs_error *error);
