/* One sandbox's limits. Each sandbox has its own, so none can use up another's share. */
#pragma once

#include "common/http/socket.h"
#include "services/egress-gateway/base/sandbox.h"

typedef struct sandbox_meters sandbox_meters;

/* It starts with the limits that hold where neither the grant nor the host sets any. `budget` pays
 * for what moves on the outside's sockets, and must outlast it. */
sandbox_meters *meters_new(struct purse *budget);
/* After every place has been given back. Accepts NULL. */
void meters_free(sandbox_meters *meters);
/* Either may be NULL. */
void meters_set_limits(sandbox_meters *meters, const Paddock__V1__EgressLimits *granted,
                       const Paddock__V1__EgressLimits *defaults);

/* One connection from the guest can cause many to the outside, so each side has the full limits. */
typedef enum meter_side { METER_GUEST, METER_OUTSIDE } meter_side;

/* Takes a place for a connection or a flow. Fails with PD_RESOURCE_EXHAUSTED. */
int meters_take_place(sandbox_meters *meters, meter_side side, pd_error *err);
void meters_give_place(sandbox_meters *meters, meter_side side);
/* Paces the socket, which gives back a place that was taken for it when it is freed. */
void meters_watch(sandbox_meters *meters, meter_side side, pd_socket *socket);

/* These count what has happened, and return for how many ms no more of it may. */
int64_t meters_count_opening(sandbox_meters *meters, meter_side side, size_t count);
int64_t meters_count_bytes(sandbox_meters *meters, meter_side side, pd_socket_way way,
                           size_t bytes);

/* A rate, with a burst of one second's worth. It can be overdrawn, and those who do so wait in
 * turn. A zeroed one is full. */
typedef struct allowance {
    double owed;
    int64_t at_us;
} allowance;

/* Returns the ms until it is no longer overdrawn. A `per_second` of 0 is no limit. */
int64_t allowance_spend(allowance *account, uint64_t per_second, uint64_t amount, int64_t now_us);
