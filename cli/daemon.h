/* Going into the background only once it is known that the start has worked. */
#pragma once

#include "base/error.h"

/* Returns in a child with a session of its own; call it before any thread is made. The parent
 * passes on the child's standard error, and exits with 0 when the child is ready, or with 1 if the
 * child ends first. */
int tfs_daemon_start(struct tfs_error *error);

/* Lets the parent go. From now on, standard error goes to `log`, or nowhere if that is -1. */
void tfs_daemon_ready(int log);
