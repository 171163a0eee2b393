#pragma once

#include "services/template-builder/steps/bench.h"

/* Carries out the scope's step, which is a RUN. */
int step_run(struct bench *bench, struct scope *scope, pd_error *err);
