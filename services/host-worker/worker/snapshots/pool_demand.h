/* How many warm VMs to keep of each kind, which is a stock template in one shape. Pure. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { POOL_MAX_KINDS = 8 };

/* A zeroed one is unused. */
typedef struct pool_kind_demand {
    uint32_t memory_mib; /* of one VM */
    size_t floor;        /* kept whatever the demand */
    size_t extra;        /* wanted beyond that */
    size_t aim;          /* as many of those as there is memory for */
    size_t count;        /* that are there */
    /* Since the last review. */
    size_t asked;
    size_t fewest;
} pool_kind_demand;

typedef struct pool_demand {
    pool_kind_demand kinds[POOL_MAX_KINDS];
    size_t max_extra; /* of all kinds together */
} pool_demand;

/* A create has asked for a VM, and `count` is what it left. Each that finds none raises the kind's
 * wish by one, except a kind's very first, which may never be followed by another. */
void pool_demand_note(pool_demand *demand, size_t kind, bool served);

/* Ends a period: drops the wish for VMs that were not needed in it. A kind that nobody asked for,
 * and that has no VM, becomes unused. */
void pool_demand_review(pool_demand *demand);

/* Sets the aims, in the order of the kinds. Returns whether any has changed. */
bool pool_demand_allot(pool_demand *demand, uint64_t room_mib);
