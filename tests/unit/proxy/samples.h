#pragma once

#include "common/base/buffer.h"
#include "common/policy/policy.h"
#include "tests/unit/quotes.h"
#include "tests/unit/unit.h"

/* From an EffectivePolicy. */
pd_policy *sample_policy(const char *json);

/* What OpenSSL sends first. `name` and `alpn` may be NULL. */
pd_buffer sample_hello(const char *name, const char *alpn);
pd_buffer sample_query(const char *name, int type);

/* A damaged copy, in memory of just its size, which the caller frees. */
uint8_t *sample_mutant(const pd_buffer *original, uint64_t *seed, size_t *length);
