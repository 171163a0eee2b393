/* VMs and their agents. Every function here fails the test if it cannot do its job. */
#pragma once

#include "services/host-worker/floor/session.h"
#include "services/host-worker/runtime/capture.h"
#include "services/host-worker/runtime/egress.h"
#include "services/host-worker/trust/kit.h"
#include "services/host-worker/volumes/relay.h"
#include "tests/contract/host.h"

typedef struct snapshot {
    char id[PD_ID_SIZE];
    vm_shape shape;
} snapshot;

typedef struct guest {
    vm *machine;
    session *agent;
    vm_shape shape;        /* if it was restored or booted from a snapshot */
    volume_relay *volumes; /* goes with the session */
} guest;

/* The base template, saved once for the whole run. */
extern snapshot the_snapshot;

/* Boots the base template in `origin->shape`, and saves it. */
void snapshot_make(snapshot *origin);

/* Restored and activated, with root as its user. It is destroyed when the test ends. */
guest *guest_restore(const snapshot *origin);
/* The same from the snapshot's disk alone. */
guest *guest_boot(const snapshot *origin);
/* Takes `machine`, which is NULL after the failure `err`. */
guest *guest_of(vm *machine, const pd_error *err);
/* A new stream to the agent, for the session that there is or for a new one. */
void guest_connect(guest *self);

/* After one that holds the VM comes guest_go_on. */
snapshot guest_capture(guest *self, const capture_options *options);
void guest_go_on(guest *self);

/* Adopts as a new worker would. `expected` are the guests that must be found, and no others. */
void guests_hand_over(guest *const *expected, size_t count);

/* Both leave `self` empty. */
void guest_release(guest *self);
void guest_destroy(guest *self);
/* For after each test. */
int guests_destroy_all(void **state);

int guest_ping(guest *self, int64_t timeout_ms, pd_error *err);

egress_sockets *guest_open_egress(guest *self);
void guest_install_trust(guest *self, const trust_kit *kit);

/* Skips the test unless the guest has all these programs, which the rig's small image does not. */
void guest_need(guest *self, const char *programs);

/* What the shell script printed. It must exit with 0. */
const char *guest_shell(guest *self, const char *script);

/* No process, cgroup, mount, uid or file of any VM is left. */
void assert_no_vms(void);
