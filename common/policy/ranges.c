#include "common/policy/ranges.h"

#define RANGE(a, b, c, d, bits)                                                                    \
    {                                                                                              \
        (uint32_t)(a) << 24 | (b) << 16 | (c) << 8 | (d), UINT32_MAX << (32 - (bits))              \
    }

static const pd_closed_range ranges[] = {
    {RANGE(0, 0, 0, 0, 8), "unspecified", true},
    {RANGE(10, 0, 0, 0, 8), "private"},
    {RANGE(100, 64, 0, 0, 10), "carrier-grade NAT"},
    {RANGE(127, 0, 0, 0, 8), "loopback"},
    /* Azure serves its VMs' agents at this address, which looks public. */
    {RANGE(168, 63, 129, 16, 32), "cloud platform"},
    {RANGE(169, 254, 0, 0, 16), "link-local"},
    {RANGE(172, 16, 0, 0, 12), "private"},
    {RANGE(192, 0, 0, 0, 24), "protocol assignment"},
    {RANGE(192, 168, 0, 0, 16), "private"},
    {RANGE(198, 18, 0, 0, 15), "benchmarking"},
    {RANGE(224, 0, 0, 0, 4), "multicast", true},
    {RANGE(240, 0, 0, 0, 4), "reserved", true},
};

const pd_closed_range *pd_closed_range_of(uint32_t address)
{
    for (size_t i = 0; i < PD_COUNT(ranges); i++)
        if (pd_cidr_holds(ranges[i].cidr, address))
            return &ranges[i];
    return NULL;
}
