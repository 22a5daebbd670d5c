/* `tabletfs mount`: a mount of a cluster, or of a data directory whose node it runs. */
#pragma once

#include "mountopts/options.h"

/* Returns once the mount has ended. Unless `foreground`, that is in a child: see daemon.h. */
int tfs_command_mount(const char *source, const char *mountpoint, bool foreground,
                      const struct tfs_options *options, struct tfs_error *error);
