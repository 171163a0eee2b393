/* Nothing is scrubbed. */
#include "common/scrub/needles.h"
#include "tests/containment/unguarded/unguarded.h"

REPLACES(pd_search_add)
void UNGUARDED(pd_search_add)(pd_search *wanted, const pd_needle_set *set)
{
}
