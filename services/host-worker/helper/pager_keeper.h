/* Keeps the pager's mount alive, and a pager running on it. See pager/launch.h.
 *
 * The helper itself must never touch the mount: if the pager were away, nobody would restart it. */
#pragma once

#include "common/loop/loop.h"
#include "services/host-worker/helper/host.h"

typedef struct pager_keeper pager_keeper;

/* Takes over the pager that is running, and replaces it after an upgrade. If there is none, it
 * mounts anew and starts one. In that case every VM has lost its files, and `*remounted` is true.
 */
pager_keeper *pager_keeper_new(pd_loop *loop, const host *owner, bool *remounted, pd_error *err);
/* The pager runs on. */
void pager_keeper_free(pager_keeper *keeper);
PD_DEFINE_CLEANUP(pager_keeper, pager_keeper_free)

void pager_unmount(const char *host_dir);
