/* VMs and their agents. Every function here fails the test if it cannot do its job. */
#pragma once

#include "services/host-worker/floor/session.h"
#include "tests/contract/host.h"

typedef struct snapshot {
    char id[PD_ID_SIZE];
    vm_shape shape;
} snapshot;

typedef struct guest {
    vm *machine;
    session *agent;
} guest;

/* The base template, saved once for the whole run. */
extern snapshot the_snapshot;

/* Boots the base template in `origin->shape`, and saves it. */
void snapshot_make(snapshot *origin);

/* Restored and activated, with root as its user. It is destroyed when the test ends. */
guest *guest_restore(const snapshot *origin);
void guest_connect(guest *self);
/* Both leave `self` empty. */
void guest_release(guest *self);
void guest_destroy(guest *self);
/* For after each test. */
int guests_destroy_all(void **state);

int guest_ping(guest *self, int64_t timeout_ms, pd_error *err);

/* What the shell script printed. It must exit with 0. */
const char *guest_shell(guest *self, const char *script);

/* No process, cgroup, mount, uid or file of any VM is left. */
void assert_no_vms(void);
