/* The addresses that no policy reaches by itself. */
#pragma once

#include "common/policy/match.h"

typedef struct pd_closed_range {
    pd_cidr cidr;
    const char *kind; /* "private" */
    bool for_good;    /* no grant opens it */
} pd_closed_range;

/* NULL if the address is in none. */
const pd_closed_range *pd_closed_range_of(uint32_t address);
