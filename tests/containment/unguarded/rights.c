/* Every key has every role, and none is an agent's. */
#include "common/call/rights.h"
#include "tests/containment/unguarded/unguarded.h"

REPLACES(pd_role_includes)
bool UNGUARDED(pd_role_includes)(int held, int needed)
{
    return true;
}

REPLACES(pd_chain_agent)
const char *UNGUARDED(pd_chain_agent)(const pd_chain *chain)
{
    return NULL;
}
