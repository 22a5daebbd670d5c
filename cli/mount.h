/* `tabletfs mount`: a one-node cluster and its mount, in one process. */
#pragma once

#include "mountopts/options.h"

/* Returns once the mount has ended. Unless `foreground`, that is in a child: see daemon.h. */
int tfs_command_mount(const char *source, const char *mountpoint, bool foreground,
                      const struct tfs_options *options, struct tfs_error *error);
