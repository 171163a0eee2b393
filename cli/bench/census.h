/* The local fleet's processes, and what they use. */
#pragma once

#include "cli/fleet/member.h"
#include "paddock/v1/sandboxes.pb-c.h"

#define CENSUS_VMMS "VMMs"

enum { CENSUS_MAX_KINDS = 15 };

typedef struct usage {
    int64_t cpu_us;    /* with that of the children that have ended */
    int64_t pss_bytes; /* a page that several processes map counts for each in part */
} usage;

/* Those that have ended count as nothing. */
usage usage_of(const pid_t *pids, size_t count);

typedef struct census {
    int64_t time_us; /* by pd_monotonic_us */
    /* The same in each census of a fleet: every kind of member with its descendants, the pagers
     * and CENSUS_VMMS. */
    struct census_kind {
        const char *name;
        usage used;
    } kinds[CENSUS_MAX_KINDS];
    size_t kind_count;
    usage services; /* all but the VMMs */
    size_t vmm_count;
} census;

census census_take(const fleet *f);

/* The member of that kind on the sandbox's host. It is zeroed if that is on another machine. */
member member_beside(const fleet *f, const member_kind *kind, const Paddock__V1__Sandbox *sandbox);

/* Returns its pid, or -1. */
pid_t find_vmm(const fleet *f, const Paddock__V1__Sandbox *sandbox, pd_error *err);

/* A small file, or nothing if it cannot be read. */
char *read_text(pd_arena *arena, const char *path);
