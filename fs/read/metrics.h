/* Opens .cluster/metrics. */
#pragma once

#include "fs/read/storage.h"

/* It does not read its `place`. */
tfs_storage_opener tfs_open_metrics;
