#include "base/usage.h"

#include <uv.h>

uint64_t tfs_resident_bytes(void)
{
    size_t bytes = 0;
    return uv_resident_set_memory(&bytes) == 0 ? bytes : 0;
}
