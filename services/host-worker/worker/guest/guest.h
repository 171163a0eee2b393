/* A VM together with the channel to its agent.
 *
 * Channels live on the loop, and control code runs on other threads, so the calls here block while
 * the loop does their part. Unless it says otherwise, a call is not for the loop's thread. */
#pragma once

#include "common/message/method.h"
#include "common/stream/stream.h"
#include "services/host-worker/runtime/egress.h"
#include "services/host-worker/volumes/relay.h"

typedef struct guest guest;

/* What all guests share. Its owner fills the first six members and calls guest_group_init. */
typedef struct guest_group {
    pd_loop *loop;
    int64_t silence_ms;   /* how long an agent may leave the host unanswered */
    pd_callback *on_fail; /* on the loop, once guest_failure is set for some guest */
    void *user;
    volume_peers volume_peers;
    /* With `user`, or NULL: whether guests may be waiting for pages that cannot be fetched. */
    bool (*is_starving)(void *user);
    pd_list waiting_calls;
    _Atomic bool interrupted;
} guest_group;

void guest_group_init(guest_group *group);
/* On the loop: fails every guest_call and guest_open, now and later. VMs are left as they are. */
void guest_group_interrupt(guest_group *group);

typedef enum guest_phase {
    GUEST_BOOTING, /* its agent is given longer to answer */
    GUEST_RUNNING,
    GUEST_STOPPED, /* it stays disconnected until guest_connect */
} guest_phase;

/* Takes `machine`, and destroys it on failure. NULL is taken for a failure that has set `err`. */
guest *guest_open(guest_group *group, vm *machine, guest_phase phase, pd_error *err);

/* Calls stay open between the two, and lose nothing. If connecting fails, so does the guest. */
void guest_disconnect(guest *self);
int guest_connect(guest *self, pd_error *err);

/* While this is set, the calls that end when the guest is freed have the status `guest_moved`. */
extern const pd_error guest_moved;
void guest_set_moving(guest *self, bool moving);

/* Both end open calls and free the guest, and accept NULL. Releasing leaves the VM running. */
void guest_destroy(guest *self);
void guest_release(guest *self);
PD_DEFINE_CLEANUP(guest, guest_destroy)

vm *guest_vm(const guest *self);
guest_group *guest_group_of(const guest *self);

/* Opens its way out, where packets then queue, unless it is open. If that fails it has none. */
void guest_open_egress(guest *self, const runtime *rt);
/* NULL if it has none. */
egress_sockets *guest_take_egress(guest *self);

/* From any thread: NULL, or why the guest is of no more use. */
const pd_error *guest_failure(const guest *self);
/* Logs `cause` with the console's last words, and adds the one of those that explains most. */
void guest_explain(guest *self, pd_error *cause);

/* A unary call whose response does not matter. */
int guest_call(guest *self, const pd_method *method, const ProtobufCMessage *request,
               int64_t timeout_ms, pd_error *err);
/* The same, for one that does. `response` points at a pointer, which is set to a copy in `arena`.
 */
int guest_ask(guest *self, const pd_method *method, const ProtobufCMessage *request,
              int64_t timeout_ms, pd_arena *arena, void *response, pd_error *err);

/* On the loop: the caller's end of a new call. */
pd_stream *guest_stream(guest *self, const pd_method *method);
/* The same, as pd_channel_call_aside. */
pd_stream *guest_stream_aside(guest *self, const pd_method *method);

/* On the loop. The guest has one relay at most, which goes with its channel. A NULL `plan` ends it.
 */
void guest_relay_volumes(guest *self, const volume_plan *plan);
volume_relay *guest_volumes(const guest *self);
