#pragma once

#include <stdio.h>

#include "common/base/arena.h"
#include "paddock/v1/effects.pb-c.h"

/* What a rollback leaves done, for people. Accepts NULL, as an older fleet's answer. */
void print_effects(const Paddock__V1__Effects *effects, FILE *out, pd_arena *arena);
