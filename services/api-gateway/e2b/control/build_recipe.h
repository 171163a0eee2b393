/* The body that starts one of E2B's builds, as a native recipe. */
#pragma once

#include "common/json/json.h"
#include "paddock/v1/templates.pb-c.h"

/* Around the body's steps, the recipe has some without a number, which make of the base what E2B
 * would. It lies in `arena`. NULL on failure. */
Paddock__V1__Recipe *e2b_read_recipe(const json_t *body, pd_arena *arena, pd_error *err);

/* Lays the sizes that the recipe's draft was given, if any, over its own. */
void e2b_settle_shape(Paddock__V1__Recipe *recipe, const Paddock__V1__Shape *drafted);
