/* What the runtime's own files share. */
#pragma once

#include "common/vmm/vmm.h"
#include "services/host-worker/launch/layout.h"
#include "services/host-worker/launch/protocol.h"
#include "services/host-worker/pager/client/client.h"
#include "services/host-worker/runtime/driver.h"
#include "services/host-worker/runtime/platform.h"
#include "services/host-worker/runtime/runtime.h"

/* How long the helper, the pager or a VMM gets for one step. */
#define RUNTIME_PATIENCE_MS 60000

struct runtime {
    char *host_dir;
    int host_fd;
    pager_client *pager;
    runtime_info info;
    helper_host host;
    pd_arena arena;
    vm_platform *platform; /* with all that the CPU has, whatever the baseline */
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

/* As helper_call, but it does not wait for a helper that is away. */
int helper_ask_once(const runtime *rt, helper_request *request, helper_reply *reply, pd_error *err);

/* `vm_id` is empty for HANDLE_MODULES. */
int helper_open(const runtime *rt, const char *vm_id, helper_handle handle, int *fd, pd_error *err);
int helper_open_within(const runtime *rt, const char *vm_id, helper_handle handle, int64_t wait_ms,
                       int *fd, pd_error *err);

/* Opens it for reading. */
int open_pager_file(const runtime *rt, file_id file, int *fd, pd_error *err);

/* Sets the VMM and the CPU of a launch that restores memory saved on `saved`. Fails as
 * runtime_check_platform. */
int runtime_match_platform(const runtime *rt, const vm_platform *saved, helper_request *launch,
                           pd_error *err);

/* Takes `exit_fd`. */
vm *vm_new(runtime *rt, const helper_vm *facts, int exit_fd);

/* Whether it came up, and its VMM still lives. */
bool vm_is_whole(const vm *machine);

/* Facts about a VM that must outlast the worker. Unmarking says whether the mark was there. */
typedef enum vm_mark_kind { MARK_STARTED, MARK_TRACKED } vm_mark_kind;
int vm_mark(const vm *machine, vm_mark_kind kind, pd_error *err);
bool vm_unmark(const vm *machine, vm_mark_kind kind);

/* If the VM's folder has gone, whatever the driver opens in it fails. */
vmm_link link_to(const vm *machine);
void link_done(vmm_link *link);
#define autolink pd_cleanup(link_done)

const vm_driver *driver_of(const vm *machine);
int check_id(const char *id, pd_error *err);
