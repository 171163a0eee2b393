#pragma once

#include "services/snapshot-store/snapshots/snapshot.h"

typedef Paddock__Internal__V1__ScrubChunksResponse scrub_report;
typedef int scrub_sink(void *user, const scrub_report *report, pd_error *err);

/* Reads all that the snapshots of `tenant` need, or of everyone if it is NULL. Damage is no
 * failure: it is reported, the first of each snapshot. */
int scrub(struct store *store, const char *tenant, scrub_sink *sink, void *user, pd_error *err);
