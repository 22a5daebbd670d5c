/* What a write under where/ asks of the rows that have its keys. The leader checks it while the
 * batch holds those keys, so the log need not. */
#pragma once

#include "cluster/commit/message.h"
#include "engine/tablet/tablet.h"

/* The keys are those of `staged`, which is sealed, or else of `rows`, which may be NULL. */
int tfs_condition_check(struct tfs_tablet *tablet, const struct tfs_write_request *request,
                        const struct tfs_batch *rows, const struct tfs_staged *staged,
                        struct tfs_error *error);
