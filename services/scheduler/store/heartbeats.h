/* Writes heartbeats to the table of hosts. Most repeat their host's last report, and then only
 * their time is written. */
#pragma once

#include "common/base/map.h"
#include "common/db/db.h"
#include "services/scheduler/policy/host.h"

/* Zeroed, it is ready. For one thread at a time. */
struct heartbeats {
    pd_map written; /* by host id */
};

void heartbeats_done(struct heartbeats *heartbeats);

/* Takes the id, report and time of each, with no host twice. */
int heartbeats_record(struct heartbeats *heartbeats, pd_db *db, struct host_list heard,
                      pd_error *err);

int heartbeats_record_one(pd_db *db, const char *id, const host_report *report, int64_t now,
                          pd_error *err);
