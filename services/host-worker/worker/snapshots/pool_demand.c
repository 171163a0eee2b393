#include "services/host-worker/worker/snapshots/pool_demand.h"

#include "common/base/memory.h"

static size_t total_extra(const pool_demand *demand)
{
    size_t total = 0;
    for (size_t i = 0; i < POOL_MAX_KINDS; i++)
        total += demand->kinds[i].extra;
    return total;
}

static pool_kind_demand *best_stocked(pool_demand *demand)
{
    pool_kind_demand *best = demand->kinds;
    for (size_t i = 1; i < POOL_MAX_KINDS; i++)
        if (demand->kinds[i].extra > best->extra)
            best = &demand->kinds[i];
    return best;
}

void pool_demand_note(pool_demand *demand, size_t kind, bool served)
{
    pool_kind_demand *own = &demand->kinds[kind];
    own->fewest = PD_MIN(own->fewest, own->count);
    bool is_first = own->asked++ == 0 && own->floor + own->extra == 0;
    if (served || is_first)
        return;
    /* At the limit, kinds that are in demand even out. */
    pool_kind_demand *rival = best_stocked(demand);
    if (total_extra(demand) == demand->max_extra && rival->extra > own->extra + 1)
        rival->extra--;
    own->extra += total_extra(demand) < demand->max_extra;
}

void pool_demand_review(pool_demand *demand)
{
    for (pool_kind_demand *own = demand->kinds; own < demand->kinds + POOL_MAX_KINDS; own++) {
        own->extra = PD_MIN(own->extra - PD_MIN(own->fewest, own->extra), own->asked);
        if (own->asked + own->floor + own->count + own->aim == 0)
            own->memory_mib = 0;
        own->asked = 0;
        own->fewest = PD_MIN(own->count, own->floor + own->extra);
    }
}

bool pool_demand_allot(pool_demand *demand, uint64_t room_mib)
{
    bool changed = false;
    for (pool_kind_demand *own = demand->kinds; own < demand->kinds + POOL_MAX_KINDS; own++) {
        size_t aim =
            own->memory_mib ? PD_MIN(own->floor + own->extra, room_mib / own->memory_mib) : 0;
        room_mib -= aim * own->memory_mib;
        changed |= aim != own->aim;
        own->aim = aim;
    }
    return changed;
}
