/* `tabletfs serve`: one node of a cluster. */
#pragma once

#include "mountopts/options.h"

/* Returns after SIGTERM, SIGINT or SIGHUP. */
int tfs_command_serve(const char *directory, const char *listen, const char *masters,
                      const struct tfs_options *options, struct tfs_error *error);
