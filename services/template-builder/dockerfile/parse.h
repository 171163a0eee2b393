/* Reading a Dockerfile, as Docker's reference describes it. */
#pragma once

#include "services/template-builder/dockerfile/recipe.h"

/* Fills an empty recipe with the file's stages. An error names the line. */
int dockerfile_parse(const void *data, size_t length, pd_arena *arena, struct recipe *recipe,
                     pd_error *err);
