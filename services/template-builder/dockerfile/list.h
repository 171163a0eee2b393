/* The API's steps, in the form of a Dockerfile's. */
#pragma once

#include "services/template-builder/dockerfile/recipe.h"

/* Fills a zeroed step, which borrows from `given`. */
int step_from_list(const Paddock__V1__Step *given, pd_arena *arena, struct step *step,
                   pd_error *err);
