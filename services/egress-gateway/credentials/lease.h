/* One answer of the broker's, with its values. It is wiped when its last holder lets go. */
#pragma once

#include "common/scrub/needles.h"
#include "paddock/internal/v1/broker.pb-c.h"
#include "services/egress-gateway/credentials/aws/sigv4.h"

typedef struct leased {
    const Paddock__V1__Secret *description; /* it has a binding */
    const char *token;                      /* NULL for AWS credentials */
    aws_key aws;
    pd_needle_set needles; /* of this value and the one before */
} leased;

typedef struct lease {
    leased *secrets;
    size_t count; /* at most PD_MAX_POLICY_SECRETS */
    size_t holders;
    pd_arena arena;
} lease;

/* A copy of those secrets that are among `names`, which NULL ends. The caller holds it. */
lease *lease_new(const Paddock__Internal__V1__LeaseSecretsResponse *answer,
                 const char *const *names);

/* Both accept NULL. */
lease *lease_hold(lease *held);
void lease_release(lease *held);

/* Whether lease_new would make the same again. */
bool lease_is_same(const lease *held, const Paddock__Internal__V1__LeaseSecretsResponse *answer);

/* NULL if it has no such secret, or `held` is NULL. */
const leased *lease_find(const lease *held, const char *name);
