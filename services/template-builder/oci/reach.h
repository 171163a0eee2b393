/* Where a pull may connect on a tenant's behalf. */
#pragma once

#include "common/policy/policy.h"
#include "services/template-builder/oci/image.h"
#include "services/template-builder/oci/uplink.h"

#define REACH_MAX_ADDRESSES 4

typedef struct reach_addresses {
    uint32_t items[REACH_MAX_ADDRESSES];
    size_t count;
} reach_addresses;

/* The tenant's grant, over the operator's closed ranges, the request's and this machine's own. */
pd_policy *reach_policy(const uplink *link, const image_request *request, pd_error *err);

/* Resolves the URL's host, and keeps the addresses that `policy` reaches, or all of them if it is
 * NULL. There is then at least one. */
int reach_resolve(const pd_policy *policy, const web_url *url, reach_addresses *found,
                  pd_error *err);
