/* A server's /metrics and /health, over HTTP. */
#pragma once

#include "cluster/node/node.h"

struct tfs_http;

/* Listens on HOST:PORT, with a thread of its own. It answers 503 until it is shown a node. */
int tfs_http_start(const char *address, struct tfs_http **out, struct tfs_error *error);
/* The node must outlive it. This and the next accept a NULL `http`. */
void tfs_http_show(struct tfs_http *http, struct tfs_node *node);
void tfs_http_destroy(struct tfs_http *http);
