#include "services/egress-gateway/base/meters.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "services/egress-gateway/base/purse.h"

enum { USUAL_CONNECTIONS = 1024, USUAL_OPENINGS = 1000 };
/* A paced socket moves this part of a second's bytes at a time, so that others soon get a turn. */
enum { PORTIONS_PER_SECOND = 20, MIN_PORTION = 1024 };

struct side {
    pd_socket_meter meter;
    const sandbox_meters *limits;
    purse *budget; /* NULL on the guest's side */
    uint32_t places;
    allowance openings;
    allowance bytes[2];
};

struct sandbox_meters {
    uint32_t connections;
    uint32_t openings_per_second;
    uint64_t bytes_per_second;
    struct side sides[2];
};

int64_t allowance_spend(allowance *account, uint64_t per_second, uint64_t amount, int64_t now_us)
{
    if (per_second == 0)
        return 0;
    double rate = (double)per_second;
    double repaid = rate * (double)(now_us - account->at_us) / 1e6;
    account->owed = PD_MAX(account->owed - repaid, 0) + (double)amount;
    account->at_us = now_us;
    return account->owed > rate ? (int64_t)((account->owed - rate) * 1000 / rate) + 1 : 0;
}

static pd_cost cost_of(pd_socket_way way)
{
    return way == PD_SOCKET_OUT ? PD_COST_SENT_BYTES : PD_COST_RECEIVED_BYTES;
}

static size_t allow_bytes(pd_socket_meter *meter, pd_socket_way way, size_t wanted)
{
    const struct side *side = PD_CONTAINER(meter, struct side, meter);
    uint64_t per_second = side->limits->bytes_per_second;
    if (per_second)
        wanted = PD_MIN(wanted, PD_MAX(per_second / PORTIONS_PER_SECOND, MIN_PORTION));
    return side->budget ? purse_allow(side->budget, cost_of(way), wanted) : wanted;
}

static int64_t count_bytes(pd_socket_meter *meter, pd_socket_way way, size_t bytes)
{
    struct side *side = PD_CONTAINER(meter, struct side, meter);
    int64_t paced_ms = allowance_spend(&side->bytes[way], side->limits->bytes_per_second, bytes,
                                       pd_monotonic_us());
    int64_t unpaid_ms = side->budget ? purse_spend(side->budget, cost_of(way), bytes) : 0;
    return PD_MAX(paced_ms, unpaid_ms);
}

static void release(pd_socket_meter *meter)
{
    struct side *side = PD_CONTAINER(meter, struct side, meter);
    pd_assert(side->places-- > 0);
}

sandbox_meters *meters_new(purse *budget)
{
    sandbox_meters *meters = pd_new(sandbox_meters);
    for (size_t i = 0; i < PD_COUNT(meters->sides); i++)
        meters->sides[i] = (struct side){{allow_bytes, count_bytes, release}, meters};
    meters->sides[METER_OUTSIDE].budget = budget;
    meters_set_limits(meters, NULL, NULL);
    return meters;
}

void meters_free(sandbox_meters *meters)
{
    for (size_t i = 0; meters && i < PD_COUNT(meters->sides); i++)
        pd_assert(meters->sides[i].places == 0);
    free(meters);
}

static void apply(sandbox_meters *meters, const Paddock__V1__EgressLimits *limits)
{
    if (limits && limits->connections)
        meters->connections = limits->connections;
    if (limits && limits->connections_per_second)
        meters->openings_per_second = limits->connections_per_second;
    if (limits && limits->bytes_per_second)
        meters->bytes_per_second = limits->bytes_per_second;
}

void meters_set_limits(sandbox_meters *meters, const Paddock__V1__EgressLimits *granted,
                       const Paddock__V1__EgressLimits *defaults)
{
    meters->connections = USUAL_CONNECTIONS;
    meters->openings_per_second = USUAL_OPENINGS;
    meters->bytes_per_second = 0;
    apply(meters, defaults);
    apply(meters, granted);
}

int meters_take_place(sandbox_meters *meters, meter_side side, pd_error *err)
{
    if (meters->sides[side].places >= meters->connections)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED,
                       "the sandbox is at its limit of %u open connections; close some, or ask the "
                       "operator to raise the limit with 'paddock policy set-grant'",
                       meters->connections);
    meters->sides[side].places++;
    return 0;
}

void meters_give_place(sandbox_meters *meters, meter_side side)
{
    release(&meters->sides[side].meter);
}

void meters_watch(sandbox_meters *meters, meter_side side, pd_socket *socket)
{
    pd_socket_set_meter(socket, &meters->sides[side].meter);
}

int64_t meters_count_opening(sandbox_meters *meters, meter_side side, size_t count)
{
    return allowance_spend(&meters->sides[side].openings, meters->openings_per_second, count,
                           pd_monotonic_us());
}

int64_t meters_count_bytes(sandbox_meters *meters, meter_side side, pd_socket_way way, size_t bytes)
{
    return count_bytes(&meters->sides[side].meter, way, bytes);
}
