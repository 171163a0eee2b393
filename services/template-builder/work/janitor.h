#pragma once

#include "services/template-builder/builder.h"

/* A ticker's chore, for a builder: removes what has expired, and releases its snapshots. */
int janitor_sweep(void *builder, pd_error *err);
