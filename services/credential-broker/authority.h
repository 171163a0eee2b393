/* The interception CA, which guests trust. The first replica that needs it makes it. */
#pragma once

#include "services/credential-broker/broker.h"

/* Both give PEM text in `arena`, or NULL. `now` is in seconds since the Unix epoch. */
char *authority_certificate(const struct broker *broker, int64_t now, pd_arena *arena,
                            pd_error *err);

/* Certifies the key of a tenant's proxy for a day. */
char *authority_delegate(const struct broker *broker, const char *tenant_id, const char *public_key,
                         int64_t now, pd_arena *arena, pd_error *err);
