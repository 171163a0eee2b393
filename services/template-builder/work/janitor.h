#pragma once

#include "services/template-builder/builder.h"

/* A ticker's chore, whose `user` is a builder: removes what has expired, and releases its
 * snapshots. */
int janitor_sweep(void *user, pd_error *err);
