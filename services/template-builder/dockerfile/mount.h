/* The value of RUN --mount. */
#pragma once

#include "services/template-builder/dockerfile/recipe.h"

/* Adds one to the step's mounts. */
int mount_read(const char *text, struct step *step, pd_arena *arena, pd_error *err);
