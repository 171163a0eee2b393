/* How mounts come and go. Each call only begins its work, which a thread then does in order. */
#pragma once

#include "services/guest-agent/volume/state.h"

static inline struct mount *mount_at(pd_list *node)
{
    return PD_CONTAINER(node, struct mount, link);
}

/* How a call relates to the one before it. */
enum lineage {
    LINEAGE_SAME,     /* only the worker is new */
    LINEAGE_RESUMED,  /* the guest goes on from where its VM last stopped */
    LINEAGE_DIVERGED, /* a fork or a rollback: another VM has gone on from here, or may */
};

/* Makes the mounts those that are wanted. The first that fails sets the volumes' `failure`. */
void mounts_arrange(struct volumes *all, Paddock__V1__VolumeMount *const *wanted, size_t count,
                    enum lineage lineage);
/* Has the kernel send every page that was changed through a mapping. */
void mounts_sync(struct volumes *all);

/* Calls `then` once all that was begun is done, unless the call or the hold has changed by then. */
void mounts_await(struct volumes *all, void (*then)(struct volumes *all), bool for_hold);
