/* A sandbox, as the scheduler records it. In all of this service, a time is microseconds since the
 * Unix epoch, and 0 is "never". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/arena.h"
#include "common/chain/chain.h"
#include "paddock/internal/v1/operation.pb-c.h"
#include "paddock/internal/v1/records.pb-c.h"

#define US_PER_MS INT64_C(1000)
#define US_PER_SECOND (1000 * US_PER_MS)
#define US_PER_HOUR (3600 * US_PER_SECOND)

typedef Paddock__V1__SandboxState sandbox_state;
#define SANDBOX_NONE PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_UNSPECIFIED
#define SANDBOX_STARTING PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_STARTING
#define SANDBOX_RUNNING PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_RUNNING
#define SANDBOX_PAUSED PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_PAUSED
#define SANDBOX_FAILED PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_FAILED
#define SANDBOX_DELETED PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_DELETED

#define NO_TIMEOUT (-1)

struct shape {
    uint32_t vcpus;
    uint32_t memory_mib;
    uint32_t disk_mib;
};

typedef Paddock__Internal__V1__Operation operation_record;
typedef Paddock__Internal__V1__Makeup sandbox_makeup;
typedef Paddock__Internal__V1__TemplateRecord template_record;

/* What it points at is borrowed, usually from an arena. An id that is not set is "". */
struct sandbox {
    const char *id;
    const char *tenant_id;
    const char *owner;     /* "" if it is the whole tenant's */
    const pd_chain *chain; /* NULL only until it is first stored */
    const char *template;  /* the stock or built one that it descends from; "" for an image */
    const char *labels;    /* a JSON object */
    const Paddock__V1__Lifecycle *lifecycle;
    const sandbox_makeup *makeup;
    const Paddock__V1__PortSettings *ports;
    bool for_build; /* the template-builder's, which users do not see */
    /* These two are sealed, and read only inside a transaction. */
    ProtobufCBinaryData environment;
    ProtobufCBinaryData policy;
    const Paddock__V1__Scope *scope; /* also read only there; see policy/scope.h */
    const char *rule_sets;           /* that the policy includes, with commas between */
    const char *parent_sandbox_id;
    const char *parent_snapshot_id;
    const char *tree_id; /* the first of the sandboxes that it shares a budget with */
    int64_t create_time;

    sandbox_state state;
    const char *failure;
    struct shape shape;
    int64_t timeout_ms; /* the last that it was given, or NO_TIMEOUT */
    int64_t expire_time;
    bool has_vm; /* its host should have one, and counts its memory */
    const char *host_id;
    const char *host_address;
    int64_t host_heartbeat_time;
    const char *runtime;
    uint32_t generation;

    /* The store keeps these two for its VM. */
    const char *origin_id;        /* the snapshot that the VM started from */
    const char *head_id;          /* the last with memory that the VM took */
    const char *last_snapshot_id; /* the parent of its next */
    const char *pause_snapshot_id;
    bool paused_disk_only;
    int64_t snapshot_time; /* of its last snapshot or start, on the history's clock */
    uint32_t setbacks;     /* saves that have failed in a row, or tries to recover it */
    /* While it runs, no save that nobody asked for begins before this. A paused one that has this
     * is stranded, and is resumed then. */
    int64_t retry_time;
    Paddock__V1__Recovery *recovery; /* NULL if it has never lost a host */

    operation_record *operation; /* the one under way, or NULL */
    const char *claim;           /* a token of whoever drives that */
    int64_t claim_time;          /* when they last showed that they do */
    int64_t update_time;
    int64_t revision; /* grows with each change */
};

/* One that has no state yet, and a new id. */
struct sandbox sandbox_new(const char *tenant_id, pd_arena *arena);
char *new_id(pd_arena *arena);

/* Gives a new sandbox the chain that leads to it from `maker`: a key's, or that of its parent. */
void sandbox_join_chain(struct sandbox *sandbox, const pd_chain *maker, pd_arena *arena);

Paddock__V1__Shape *shape_describe(struct shape shape, pd_arena *arena);
struct shape shape_of(const Paddock__V1__Shape *message);
bool shape_equal(struct shape a, struct shape b);

/* "running"; NULL for a number that is no state. */
const char *sandbox_state_name(sandbox_state state);
/* SANDBOX_NONE for a word that is no state. */
sandbox_state sandbox_state_named(const char *name);

/* As things stand. A timeout does not cut short a pause, or what a caller waits for. */
bool sandbox_deletes_on_timeout(const struct sandbox *sandbox);

/* Whether it is deleted, or is past its deadline and about to be. */
bool sandbox_is_gone(const struct sandbox *sandbox, int64_t now);

/* The two errors that users get for a sandbox that they cannot use. Both return -1. */
int sandbox_fail_not_found(const char *id, pd_error *err);
int sandbox_fail_not_running(const struct sandbox *sandbox, pd_error *err);

/* `text` is a JSON object. */
void sandbox_put_labels(Paddock__V1__Sandbox *message, const char *text, pd_arena *arena);

/* Its public form, which borrows its text. */
Paddock__V1__Sandbox *sandbox_describe(const struct sandbox *sandbox, pd_arena *arena);
