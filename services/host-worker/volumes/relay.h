/* The host's end of a guest's RelayVolumes call: it runs the guest's requests in the store.
 *
 * A request names a mount only by its place in the sandbox's own list, so no other volume is within
 * its reach. Everything here belongs to the loop's thread. */
#pragma once

#include "services/host-worker/volumes/access.h"

typedef struct volume_relay volume_relay;

typedef struct volume_plan {
    volume_owner owner;
    Paddock__V1__VolumeMount *const *mounts;
    size_t mount_count;
} volume_plan;

/* From any thread. */
int volume_plan_check(const volume_plan *plan, pd_error *err);

/* Takes `stream`, copies `plan`, which has been checked, and borrows `peers`. */
volume_relay *volume_relay_new(pd_stream *stream, const volume_plan *plan,
                               const volume_peers *peers);
/* The mounts stay, and wait for the next relay. Accepts NULL. */
void volume_relay_free(volume_relay *self);

/* Each of these two gives the caller's end of a call that has no messages, and whose status is the
 * outcome. It ends once the guest says that its mounts are in place. */
pd_stream *volume_relay_await_mounts(volume_relay *self);
/* Begins a hold, as mounts.proto has it. This ends once the guest says that it has drained. */
pd_stream *volume_relay_hold(volume_relay *self, bool last);
/* Ends the hold, if there is one. */
void volume_relay_proceed(volume_relay *self);

/* NULL, or why some request has yet to get through to the store. */
const pd_error *volume_relay_trouble(const volume_relay *self);
/* What the guest has sent so far. */
uint64_t volume_relay_traffic(const volume_relay *self);
