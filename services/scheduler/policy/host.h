/* What the scheduler knows of a host, and how far it believes a heartbeat. */
#pragma once

#include "paddock/internal/v1/worker.pb-c.h"
#include "services/scheduler/policy/sandbox.h"

/* Five heartbeats. */
#define HOST_READY_WINDOW (10 * US_PER_SECOND)
#define MAX_HOST_TEMPLATES 1024
#define MAX_HOST_PLATFORMS 16
#define MAX_HOST_POOLS 16
#define MAX_HOST_FEATURES 256
#define MAX_HOST_DESCRIPTION (256 * PD_KIB)

typedef Paddock__Internal__V1__Heartbeat host_report;

struct host {
    const char *id;
    const host_report *report; /* without its sandboxes */
    int64_t heartbeat_time;
    uint64_t memory_used_mib;
    uint32_t sandbox_count;
    uint32_t vcpus_used;
    int64_t report_hash;
    uint32_t warm_taken; /* warm VMs that this replica has counted on since the heartbeat */
    bool cordoned;
    bool draining;
};

struct host_list {
    struct host *items;
    size_t count;
};

bool host_is_ready(const struct host *host, int64_t now);

/* A copy of the list's items, in the order of `compare`, which is as for qsort. */
struct host *hosts_sorted(struct host_list hosts, int (*compare)(const void *, const void *),
                          pd_arena *arena);

/* For a host that asks to join. */
int host_check_new_id(const char *id, pd_error *err);

/* Whether every host that has joined may publish there, so that a heartbeat needs its pass. NATS
 * lets only one host use each other subject. */
bool host_subject_is_shared(const char *subject);

/* Decodes a heartbeat. The host's id comes from the subject. */
int host_parse_heartbeat(const char *subject, const void *data, size_t length, const char **id,
                         host_report **report, pd_arena *arena, pd_error *err);
