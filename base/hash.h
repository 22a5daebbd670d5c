/* uthash, set to survive running out of memory. */
#pragma once

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* False if the HASH_ADD just made with this handle ran out of memory, and added nothing. */
#define TFS_HASH_ADDED(handle) ((handle).tbl != NULL)
