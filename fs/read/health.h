/* Opens the files of .cluster/ that say how servers, tables and tablets are doing. */
#pragma once

#include "fs/read/storage.h"

/* None reads its `place`. */
tfs_storage_opener tfs_open_servers_csv, tfs_open_tables_csv, tfs_open_tablets_csv;
/* For a person. It begins with TFS_STATUS_WELL unless something is wrong. */
tfs_storage_opener tfs_open_status;
