/* A provider's file, as docs/identity.md describes it: paddock.v1.Provider in YAML or JSON, with
 * roles and times as options take them. */
#pragma once

#include "common/base/arena.h"
#include "paddock/v1/identity.pb-c.h"

Paddock__V1__Provider *parse_provider_file(const void *text, size_t length, pd_arena *arena,
                                           pd_error *err);
