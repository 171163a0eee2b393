/* A snapshot, as the scheduler records it. Its times are on the history's clock. */
#pragma once

#include "common/platform/platform.h"
#include "services/scheduler/policy/sandbox.h"

#define MAX_SNAPSHOT_NAME 63
#define MAX_PLATFORM_BYTES 8192

typedef Paddock__V1__SnapshotKind snapshot_kind;
#define SNAPSHOT_MANUAL PADDOCK__V1__SNAPSHOT_KIND__SNAPSHOT_KIND_MANUAL
#define SNAPSHOT_ROLLING PADDOCK__V1__SNAPSHOT_KIND__SNAPSHOT_KIND_ROLLING
#define SNAPSHOT_PAUSE PADDOCK__V1__SNAPSHOT_KIND__SNAPSHOT_KIND_PAUSE
#define SNAPSHOT_FORK PADDOCK__V1__SNAPSHOT_KIND__SNAPSHOT_KIND_FORK
#define SNAPSHOT_ROLLBACK PADDOCK__V1__SNAPSHOT_KIND__SNAPSHOT_KIND_ROLLBACK
#define SNAPSHOT_COMMAND PADDOCK__V1__SNAPSHOT_KIND__SNAPSHOT_KIND_COMMAND

struct snapshot {
    const char *id;
    /* What hosts and the store call it. It differs from `id` for one that was made of a paused
     * sandbox, which shares the data of that pause. */
    const char *data_id;
    const char *tenant_id;
    const char *sandbox_id;
    snapshot_kind kind;
    const char *name;
    int64_t create_time;
    bool disk_only;
    bool for_build; /* the template-builder's, which users do not see */
    struct shape shape;
    const char *template;
    const char *runtime;
    const char *parent_id;
    uint64_t stored_bytes;
    uint64_t inherited_bytes; /* what those that were thinned out before it had added */
    uint64_t stall_us;
    const char *host_id;          /* the one that took it or last used it */
    const char *holders;          /* the last few of those, with commas between */
    ProtobufCBinaryData platform; /* an encoded Platform; empty if it is not known */
};

struct snapshot_list {
    struct snapshot *items;
    size_t count;
};

/* The next one that the sandbox's host would take, without a name. */
struct snapshot snapshot_new(const struct sandbox *sandbox, snapshot_kind kind, bool disk_only,
                             int64_t history_now, pd_arena *arena);

/* A disk that the template-builder is about to write to the store. */
struct snapshot snapshot_new_upload(const char *tenant_id, struct shape shape, int64_t now,
                                    pd_arena *arena);

/* NULL stands for one that is not known. */
void snapshot_set_platform(struct snapshot *snapshot, const pd_platform *platform, pd_arena *arena);
const pd_platform *snapshot_platform(const struct snapshot *snapshot, pd_arena *arena);

/* An empty name passes. A tag is only part of the name; ":default" would mean the name without. */
int snapshot_check_name(const char *name, pd_error *err);

/* Whether forks and rollbacks of the sandbox may go there. */
bool snapshot_is_in_history(const struct snapshot *snapshot, const struct sandbox *sandbox);

int snapshot_fail_not_found(const char *id_or_name, pd_error *err);
/* For a time before all of a sandbox's snapshots. `oldest` is 0 if it has none. */
int snapshot_fail_too_early(const char *sandbox_id, int64_t time, int64_t oldest, int64_t newest,
                            pd_error *err);

/* Its public form, which borrows its text. */
Paddock__V1__Snapshot *snapshot_describe(const struct snapshot *snapshot, pd_arena *arena);
