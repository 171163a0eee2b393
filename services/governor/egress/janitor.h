/* Trims the egress log at the start and then at intervals, on a thread of its own. */
#pragma once

#include "common/loop/loop.h"
#include "services/governor/egress/retention.h"

typedef struct egress_janitor egress_janitor;

egress_janitor *egress_janitor_start(pd_loop *loop, pd_db *db, struct egress_retention keep,
                                     int64_t interval_ms);
void egress_janitor_stop(egress_janitor *janitor);
PD_DEFINE_CLEANUP(egress_janitor, egress_janitor_stop)
