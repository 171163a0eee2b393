/* A template's start and ready commands, in a guest that has been activated. Each call blocks, and
 * fails as pd_startup_run does. */
#pragma once

#include "services/host-worker/worker/guest/agent.h"
#include "services/host-worker/worker/snapshots/templates.h"

/* How long a sandbox's start waits for them: well within the minute after which E2B's clients give
 * up. */
#define STARTUP_WAIT_MS 30000

/* For a base. It gives up once the template has been replaced. A failure quotes their output. */
int startup_run_stock(guest *target, const disk_template *source, pd_error *err);

/* For a sandbox. A failure has none of their output, which is its tenant's. */
int startup_run_again(guest *target, const template_record *defaults, pd_error *err);
