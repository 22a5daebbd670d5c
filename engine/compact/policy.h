/* What the two halves of the policy share. Private to this folder. */
#pragma once

#include "engine/compact/steps.h"

/* What any step costs, as bytes rewritten: its syncs and its manifest. */
#define TFS_STEP_OVERHEAD_BYTES (256.0 * TFS_KIB)

/* True if a step with this score is worth taking, and better than `best`. */
bool tfs_score_wins(double score, enum tfs_urgency urgency, const struct tfs_compaction *best);

/* Makes `best` a merge of overlapping or small rowsets, if one beats it. */
int tfs_choose_merge(const struct tfs_layout *layout, enum tfs_urgency urgency,
                     struct tfs_compaction *best, struct tfs_error *error);
