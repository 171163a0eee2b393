/* Where a service may connect on a tenant's behalf. */
#pragma once

#include "common/policy/policy.h"
#include "common/rpc/client.h"
#include "common/web/web.h"

#define PD_REACH_MAX_ADDRESSES 4

typedef struct pd_reach_addresses {
    uint32_t items[PD_REACH_MAX_ADDRESSES];
    size_t count;
} pd_reach_addresses;

/* The tenant's grant, which may be NULL, over the operator's closed ranges, the CIDRs in `closed`,
 * and this machine's own addresses. */
pd_policy *pd_reach_policy(const pd_web *web, const Paddock__V1__NetworkGrant *grant,
                           char *const *closed, size_t closed_count, pd_error *err);

/* The same, with the grant and the fleet's addresses as the scheduler has them now. It blocks. A
 * tenant that is gone is PD_NOT_FOUND. */
pd_policy *pd_reach_of_tenant(const pd_web *web, pd_rpc_channel *scheduler, const char *tenant_id,
                              pd_error *err);

/* Resolves the URL's host, and keeps the addresses that `policy` reaches, or all of them if it is
 * NULL. There is then at least one. A closed host is PD_PERMISSION_DENIED, and an unknown one
 * PD_NOT_FOUND. */
int pd_reach_resolve(const pd_policy *policy, const pd_web_url *url, pd_reach_addresses *found,
                     pd_error *err);
