/* What the worker may ask of the host helper: one request and one reply on each connection to a
 * SOCK_SEQPACKET socket. Every request can be repeated. */
#pragma once

#include <sys/types.h>
#include <sys/un.h>

#include "common/base/random.h"
#include "common/vmm/vmm.h"
#include "services/host-worker/launch/cpu.h"
#include "services/host-worker/launch/machine.h"

#define HELPER_PROTOCOL 5
#define FINGERPRINT_SIZE 65
#define HELPER_MAX_KEPT_VMMS 7

typedef enum helper_verb {
    HELPER_DESCRIBE, /* replies with `host` */
    HELPER_LAUNCH,   /* starts a VMM, from a snapshot if one is named; replies with `vm` */
    HELPER_NEXT,     /* replies with the `vm` whose id follows `vm_id`, or with PD_NOT_FOUND */
    HELPER_OPEN,     /* replies with the descriptor that `handle` names */
    HELPER_SUSPEND,  /* sends the VMM SIGSTOP */
    HELPER_WAKE,     /* sends it SIGCONT */
    HELPER_MEASURE,  /* replies with `usage` */
    HELPER_DESTROY,  /* PD_ABORTED: the VMM is still ending, so ask again */
} helper_verb;

/* The worker has no right to open these itself. */
typedef enum helper_handle {
    HANDLE_MODULES, /* the host's modules disk; it needs no VM */
    HANDLE_MAPS,    /* these three are the VMM's files in /proc, for reading */
    HANDLE_PAGEMAP,
    HANDLE_MEMORY,
    HANDLE_TRACKER, /* a copy of QEMU_TRACKER_FD */
    /* New sockets in the VM's network. PD_ABORTED: the last one is still open, so ask again. */
    HANDLE_EGRESS_LISTENER,
    HANDLE_EGRESS_DATAGRAMS,
    HANDLE_EGRESS_REPLIES,
} helper_handle;

typedef struct helper_request {
    uint32_t protocol;
    uint32_t verb;
    uint32_t handle;
    vm_shape shape;
    char vm_id[PD_ID_SIZE];
    char snapshot_id[PD_ID_SIZE];
    char fingerprint[FINGERPRINT_SIZE]; /* the one that the worker believes in */
    pd_vmm_version vmm;                 /* of a launch: one of the host's */
    uint32_t cpu_baseline;              /* of a launch */
    uint32_t machine_revision;          /* of a launch */
} helper_request;

typedef struct helper_host {
    uint32_t kind; /* a pd_vmm_kind */
    disk_rate disk_rate;
    uint32_t cpu_baseline; /* of new VMs */
    uint32_t vmm_count;
    pd_vmm_version vmms[1 + HELPER_MAX_KEPT_VMMS]; /* the first is for new VMs */
    char guest_kernel[64];
    char reason[256];
    char fingerprint[FINGERPRINT_SIZE];
} helper_host;

/* A pidfd comes with it, unless the VMM ended before this helper started. */
typedef struct helper_vm {
    char id[PD_ID_SIZE];
    uint32_t kind;
    pid_t pid;
    vm_shape shape;
} helper_vm;

typedef struct helper_usage {
    uint64_t cpu_us;
    uint64_t network_bytes;
} helper_usage;

typedef struct helper_reply {
    pd_error status;
    helper_host host;
    helper_vm vm;
    helper_usage usage;
} helper_reply;

/* Checks a request of `length` bytes, so that its verb and the fields of that verb can be used. */
int helper_request_check(const helper_request *request, size_t length, pd_error *err);

/* Both are as send and recv, with a descriptor attached unless it is -1. */
ssize_t send_with_fd(int socket, const void *data, size_t length, int fd);
ssize_t receive_with_fd(int socket, void *data, size_t length, int *fd);

/* An address for `name` in the open `folder`, however long that folder's path is. An empty name
 * means that `folder` is the socket itself, opened with O_PATH. */
struct sockaddr_un socket_address_at(int folder, const char *name);
