/* `tabletfs status`. */
#pragma once

#include "base/error.h"

/* Prints the health of the cluster, in colour on a terminal, and fails if something is wrong. */
int tfs_command_status(const char *mountpoint, struct tfs_error *error);
