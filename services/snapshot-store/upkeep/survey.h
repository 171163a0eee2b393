/* Finds every chunk that snapshots need, visiting each shared subtree once. It trusts no cache. */
#pragma once

#include "services/snapshot-store/snapshots/snapshot.h"

/* Fill in the first three, and leave the rest zero. */
struct survey {
    struct store *store;
    bool follows_shared; /* otherwise it stops where a tenant's tree leads into a base's */
    bool reads_pages;    /* otherwise it reads only nodes */

    /* A node is in these once all below it is. */
    struct name_set shared;
    struct name_set own; /* of the last snapshot's tenant */
    char *tenant;
    uint64_t chunks_read;
    uint64_t bytes_read;
};

int survey_snapshot(struct survey *survey, const struct snapshot_row *row, pd_error *err);
bool survey_has(const struct survey *survey, const struct name *name);
void survey_done(struct survey *survey);
