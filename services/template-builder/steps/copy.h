#pragma once

#include "services/template-builder/steps/bench.h"

/* Carries out the scope's step, which is a COPY or an ADD. `source_id` is the disk that its --from
 * names, or NULL. */
int step_copy(struct bench *bench, struct scope *scope, const char *source_id, pd_error *err);
