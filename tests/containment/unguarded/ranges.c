/* No range is closed. */
#include "common/policy/policy.h"
#include "tests/containment/unguarded/unguarded.h"

REPLACES(pd_policy_reaches)
bool UNGUARDED(pd_policy_reaches)(const pd_policy *policy, uint32_t address, uint16_t port)
{
    return true;
}
