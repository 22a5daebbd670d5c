/* The figures of every server. */
#pragma once

#include "cluster/client/client.h"

/* Appends them in Prometheus's text format. A server that does not answer is only marked as down.
 */
int tfs_client_metrics(struct tfs_client *client, struct tfs_buffer *out, struct tfs_error *error);
