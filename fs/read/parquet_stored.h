/* A stored chunk, passed through to a Parquet file as it is. */
#pragma once

#include "cluster/client/inspect.h"
#include "fs/read/content.h"

/* Describes the part's chunk, and gives its bytes as content that outlives the inspection. Not
 * every Parquet reader checks page CRCs, so the first read verifies the whole chunk, and fails with
 * EIO if it is damaged. */
int tfs_parquet_pass_through(struct tfs_env *env, struct tfs_inspection *inspection,
                             const struct tfs_part_description *part,
                             struct tfs_parquet_chunk *chunk, struct tfs_content **out,
                             struct tfs_error *error);
