/* Messages for tests, from JSON that is written with single quotes. */
#pragma once

#include "common/policy/policy.h"

#include "tests/unit/quotes.h"

#define SAMPLE(type, json, arena) quoted_message(&paddock__v1__##type##__descriptor, json, arena)

/* An EffectivePolicy, on a host whose own addresses are 198.51.100.0/28. */
pd_policy *compiled(const char *json);

uint32_t address_of(const char *text);
