/* The columns of the CFiles that hold no user's column. These ids are stored. */
#pragma once

#include "column/schema.h"

enum {
    TFS_BLOOM_COLUMN = 0x7f000000,
    TFS_FIRST_KEY_COLUMN,
    TFS_ROW_NUMBER_COLUMN,
    TFS_VERSION_COLUMN,
    TFS_KIND_COLUMN,
    TFS_CELLS_COLUMN,
};

static inline struct tfs_column tfs_reserved_column(uint32_t id, enum tfs_type_kind kind,
                                                    enum tfs_compression compression)
{
    return (struct tfs_column){
        .id = id,
        .name = "",
        .type.kind = (uint8_t)kind,
        .encoding = TFS_ENCODING_DELTA,
        .compression = compression,
    };
}
