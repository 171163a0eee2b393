#include "services/tool-gateway/tally.h"

#include <stdlib.h>

#include "common/base/lock.h"
#include "common/base/map.h"
#include "common/base/reason.h"

struct tally {
    pd_monitor monitor;
    pd_map by_name; /* of size_t */
};

tally *tally_new(void)
{
    tally *counts = pd_new(tally);
    pd_monitor_init(&counts->monitor);
    return counts;
}

void tally_free(tally *counts)
{
    pd_assert(counts->by_name.count == 0);
    pd_monitor_done(&counts->monitor);
    free(counts);
}

int tally_add(tally *counts, const char *name, size_t limit, const char *holder, const char *what,
              tally_mark *mark, pd_error *err)
{
    pd_autofree char *key = pd_format("%s %s", name, what);
    PD_LOCK(&counts->monitor);
    size_t *count = pd_map_get(&counts->by_name, key);
    if (count && *count >= limit)
        return pd_fail_reason(err, PD_RESOURCE_EXHAUSTED, PD_REASON_RATE_LIMITED,
                              "%s may have %zu %s at once; try again when one has ended", holder,
                              limit, what);
    if (!count)
        pd_map_put(&counts->by_name, key, count = pd_new(size_t));
    ++*count;
    *mark = (tally_mark){counts, pd_take(key)};
    return 0;
}

void tally_remove(tally_mark *mark)
{
    pd_autofree char *key = pd_take(mark->name);
    if (!key)
        return;
    PD_LOCK(&mark->counts->monitor);
    size_t *count = pd_map_get(&mark->counts->by_name, key);
    if (--*count == 0)
        free(pd_map_remove(&mark->counts->by_name, key));
}
