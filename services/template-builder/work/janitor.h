#pragma once

#include "services/template-builder/builder.h"

/* A ticker's chore, for a builder: removes what has expired, and releases its snapshots. */
int janitor_sweep(void *builder, pd_error *err);

/* Releases the snapshots that a replica made but died before it could record. */
int janitor_release_strays(struct builder *builder, pd_error *err);
