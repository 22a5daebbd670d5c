/* Opens the files that show how rows are stored. An id that names nothing is ENOENT. */
#pragma once

#include "cluster/client/inspect.h"
#include "fs/read/content.h"

/* Which file: each opener reads only the members that its comment names. */
struct tfs_storage_place {
    const struct tfs_table *table; /* has a schema */
    uint64_t tablet_id;
    uint64_t rowset_id;
    enum tfs_part_kind part;
    uint64_t part_id; /* the column id of base data, or the N of undo/N.cfile and redo/N.cfile */
    uint64_t server_id;
    uint64_t container;
};

/* Every opener has this shape, and shows how things stand now. */
typedef int tfs_storage_opener(struct tfs_client *client, const struct tfs_storage_place *place,
                               struct tfs_content **out, struct tfs_error *error);

/* `table` and `tablet_id`. */
tfs_storage_opener tfs_open_tablet_metadata;
tfs_storage_opener tfs_open_wal;
tfs_storage_opener tfs_open_layout;

/* Those, and `rowset_id`. */
tfs_storage_opener tfs_open_rowset_metadata;
tfs_storage_opener tfs_open_deltamem;

/* Those, `part`, and `part_id` unless it is the bloom file or the index. The stored bytes stay
 * until the content is destroyed. */
tfs_storage_opener tfs_open_part;

/* `server_id` and `container`. */
tfs_storage_opener tfs_open_container_data;
tfs_storage_opener tfs_open_container_metadata;
