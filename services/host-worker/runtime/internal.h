/* What the runtime's own files share. */
#pragma once

#include "common/vmm/vmm.h"
#include "services/host-worker/launch/layout.h"
#include "services/host-worker/launch/protocol.h"
#include "services/host-worker/pager/client/client.h"
#include "services/host-worker/runtime/driver.h"
#include "services/host-worker/runtime/runtime.h"

/* How long the helper, the pager or a VMM gets for one step. */
#define RUNTIME_PATIENCE_MS 60000

struct runtime {
    char *host_dir;
    int host_fd;
    pager_client *pager;
    runtime_info info;
    disk_rate disk_rate;
};

struct vm {
    runtime *rt;
    helper_vm facts;
    int exit_fd; /* -1 if there is no VMM */
};

/* Asks the helper, waiting up to `wait_ms` for one that is away. Fails with the reply's status.
 * Unless `fd` is NULL, `*fd` is the descriptor that came with the reply, or -1. */
int helper_call(const runtime *rt, helper_request *request, int64_t wait_ms, helper_reply *reply,
                int *fd, pd_error *err);

/* Takes `exit_fd`. */
vm *vm_new(runtime *rt, const helper_vm *facts, int exit_fd);

/* Whether it came up, and its VMM still lives. */
bool vm_is_whole(const vm *machine);

const vm_driver *driver_for(pd_vmm_kind kind);
int check_id(const char *id, pd_error *err);
