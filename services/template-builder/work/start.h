/* A template's start and ready commands. */
#pragma once

#include "services/template-builder/policy/origin.h"
#include "services/template-builder/steps/guest.h"
#include "services/template-builder/work/build_log.h"

/* Starts the one, and repeats the other until it succeeds. The start command's process is left
 * running. On failure it sets `failure`'s command and output, with reason START_FAILED or NOT_READY
 * if a command is to blame. */
int start_and_await(struct guest *guest, const struct origin *origin, build_log *log,
                    pd_arena *arena, Paddock__V1__BuildFailure *failure, pd_error *err);
