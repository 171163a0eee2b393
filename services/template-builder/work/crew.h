/* The builder's threads. Each kind of work has its own, so that none can starve another.
 * A thread that comes free serves the tenant with the fewest at work. */
#pragma once

#include "common/loop/loop.h"
#include "services/template-builder/settings.h"

enum lane { LANE_BUILDS, LANE_LOOKUPS, LANE_PULLS, LANE_MEMORIES, LANE_UPLOADS, LANE_LOGS, LANES };

enum { UPLOAD_THREADS = 64 };

struct crew *crew_new(pd_loop *loop, const struct builder_settings *settings);

/* On the loop's thread. It turns the loop until all work is done. */
void crew_free(struct crew *crew);

/* From any thread: runs `work`, and then on the loop `done`, which may be NULL. */
void crew_submit(struct crew *crew, enum lane lane, const char *tenant_id, pd_callback *work,
                 pd_callback *done, void *user);

/* Whether work would start at once. */
bool crew_has_idle(const struct crew *crew, enum lane lane);

/* Fails with PD_RESOURCE_EXHAUSTED if far too much of the tenant's work waits. */
int crew_check_room(struct crew *crew, enum lane lane, const char *tenant_id, pd_error *err);
