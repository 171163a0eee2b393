/* Private to this library: whether a tool's arguments meet a condition. */
#pragma once

#include <jansson.h>

#include "common/policy/match.h"
#include "paddock/v1/network.pb-c.h"

/* It is PD_PATH_AMBIGUOUS wherever a server might see another value than the patterns do. */
pd_path_match pd_argument_matches(const Paddock__V1__ArgumentCondition *condition,
                                  json_t *arguments);
