/* One table on a real node, for the tests of fs/read. A call that fails ends the test. */
#pragma once

#include "cluster/client/write.h"
#include "cluster/node/node.h"
#include "fs/read/rows.h"
#include "support/unit.h"

struct reading {
    struct unit_world *world;
    struct tfs_node *node;
    struct tfs_client *client;
    const struct tfs_table *table; /* named "t" */
};

/* With a NULL statement, the table has no schema. */
struct reading reading_start(const char *statement, size_t memory_bytes, size_t threads);
void reading_stop(struct reading *reading);

/* Commits CSV as one batch, and gives its version. */
uint64_t reading_write(struct reading *reading, enum tfs_operation operation, const char *csv);
void reading_upkeep(struct reading *reading, enum tfs_upkeep upkeep);

/* The selection's `table` is filled in. */
struct tfs_content *reading_open(struct reading *reading, struct tfs_selection selection);

/* All the bytes, read in order, and then a NUL. It destroys the content; the caller frees them. */
char *reading_take(struct tfs_content *content);
/* Checks all the bytes, and destroys the content. */
void reading_expect(struct tfs_content *content, const char *expected);
