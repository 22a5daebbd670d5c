/* One command being judged, and then carried out. Private to this folder. */
#pragma once

#include "cluster/master/command.h"
#include "meta/spans.h"

struct tfs_decision {
    const struct tfs_catalog *catalog;
    const struct tfs_master_command *command;
    const struct tfs_table *before; /* the table with the command's id, or NULL */

    struct tfs_table after; /* no table changes if its `id` is 0, and it goes if `name` is NULL */
    size_t parent;          /* of a reservation or a split: the index of its tablet */
    uint64_t doomed_id;     /* of a successor that goes, or 0 */
    struct tfs_successor_name name;
    struct tfs_family_owner *family_owners; /* room for the most that a table may have */
};

bool tfs_decision_has_rule(unsigned kind);
/* Fills in the outcome from the first three members, or returns the refusal. */
int tfs_decision_judge(struct tfs_decision *decision, struct tfs_error *refusal);
