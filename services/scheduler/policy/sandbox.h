/* A sandbox, as the scheduler records it. In all of this service, a time is microseconds since the
 * Unix epoch, and 0 is "never". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/arena.h"
#include "paddock/v1/sandboxes.pb-c.h"

#define US_PER_MS INT64_C(1000)
#define US_PER_SECOND (1000 * US_PER_MS)
#define US_PER_HOUR (3600 * US_PER_SECOND)

typedef Paddock__V1__SandboxState sandbox_state;
#define SANDBOX_NONE PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_UNSPECIFIED
#define SANDBOX_STARTING PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_STARTING
#define SANDBOX_RUNNING PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_RUNNING
#define SANDBOX_FAILED PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_FAILED
#define SANDBOX_DELETED PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_DELETED

#define NO_TIMEOUT (-1)

struct shape {
    uint32_t vcpus;
    uint32_t memory_mib;
    uint32_t disk_mib;
};

/* Its text is borrowed, usually from an arena. */
struct sandbox {
    const char *id;
    const char *tenant_id;
    const char *template;
    struct shape shape;
    const char *labels; /* a JSON object */
    int64_t timeout_ms; /* as the create asked, or NO_TIMEOUT */
    int64_t create_time;

    const char *host_id;
    const char *host_address;
    const char *runtime;
    uint32_t generation;

    sandbox_state state;
    const char *failure;
    bool pooled;
    int64_t start_time;
    int64_t expire_time;
    int64_t update_time;
    int64_t revision; /* counts its moves */
};

/* "running"; NULL for a number that is no state. */
const char *sandbox_state_name(sandbox_state state);
/* SANDBOX_NONE for a word that is no state. */
sandbox_state sandbox_state_named(const char *name);

/* Whether a host should have a VM for it. */
bool sandbox_has_vm(const struct sandbox *sandbox);

/* Whether it is deleted, or is past its deadline and about to be. */
bool sandbox_is_gone(const struct sandbox *sandbox, int64_t now);

/* The two errors that users get for a sandbox that they cannot use. Both return -1. */
int sandbox_fail_not_found(const char *id, pd_error *err);
int sandbox_fail_not_running(const struct sandbox *sandbox, pd_error *err);

/* Its public form, which borrows its text. */
Paddock__V1__Sandbox *sandbox_describe(const struct sandbox *sandbox, pd_arena *arena);
