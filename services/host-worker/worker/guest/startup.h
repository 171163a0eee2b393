/* A template's start and ready commands, in a guest that has been activated. */
#pragma once

#include "common/template/startup.h"
#include "services/host-worker/worker/guest/agent.h"

/* Blocks, as pd_startup_run. */
int startup_run(guest *target, const template_record *source, int64_t timeout_ms, pd_arena *arena,
                pd_startup_failure *failure, pd_error *err);
