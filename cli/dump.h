/* `tabletfs dump FILE`: a stored file as text. */
#pragma once

#include "base/error.h"

/* Prints a container's N.metadata or N.data, a CFile, a log file or a manifest to standard output.
 * A file that is already text is printed as it is. EINVAL for any other file, ENOTSUP for an
 * unknown format version, and EIO for damage. */
int tfs_command_dump(const char *path, struct tfs_error *error);
