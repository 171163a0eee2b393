/* Defaults and limits of a recipe's own fields. A refusal is PD_INVALID_ARGUMENT. */
#pragma once

#include "common/base/arena.h"
#include "paddock/v1/templates.pb-c.h"

int request_check_image(const Paddock__V1__ImageSource *image, pd_error *err);

/* All but its steps. It puts the policy in normal form. */
int request_check_recipe(Paddock__V1__Recipe *recipe, pd_arena *arena, pd_error *err);

int64_t recipe_timeout_ms(const Paddock__V1__Recipe *recipe);
int64_t recipe_ready_timeout_ms(const Paddock__V1__Recipe *recipe);

/* Takes out what must not be stored, and says whether there was any. Accepts NULL. */
bool recipe_strip_credentials(Paddock__V1__Recipe *recipe);
