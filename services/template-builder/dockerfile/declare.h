/* The values that ARG gives. */
#pragma once

#include "services/template-builder/dockerfile/expand.h"
#include "services/template-builder/dockerfile/recipe.h"

/* The variables of one kind that a stage may have. */
enum { MAX_VARIABLES = 1000 };

/* Sets what an ARG declares in `arguments`, a list of NAME=value: to the build's value, else to
 * the default, else to the value from before the first FROM. Else it stays as it is. */
int declare_arguments(const struct recipe *recipe, const struct step *step,
                      struct variables *variables, struct words *arguments, pd_arena *arena,
                      pd_error *err);
