#pragma once

#include "services/template-builder/steps/bench.h"

/* Carries out the scope's step, which is a RUN. `source_ids` has each mount's disk, or NULL. */
int step_run(struct bench *bench, struct scope *scope, const char *const *source_ids,
             pd_error *err);
