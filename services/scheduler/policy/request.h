/* Defaults and limits of requests about sandboxes. A refusal is PD_INVALID_ARGUMENT. */
#pragma once

#include "common/message/message.h"
#include "services/scheduler/policy/sandbox.h"

#define DEFAULT_TEMPLATE "base"
#define DEFAULT_SHAPE ((struct shape){.vcpus = 1, .memory_mib = 512, .disk_mib = 10240})

#define MAX_VCPUS 32
#define MIN_MEMORY_MIB 128
#define MAX_MEMORY_MIB (512 * 1024)
#define MAX_DISK_MIB (1024 * 1024)
#define MAX_TIMEOUT_DAYS 365
#define MAX_ID_VARIABLES 16

/* Fills in the template, labels, lifecycle, ports and timeout of a sandbox that is yet to be
 * placed.
 */
int request_check_create(const Paddock__V1__CreateSandboxRequest *request, struct sandbox *sandbox,
                         pd_arena *arena, pd_error *err);

/* Replaces the sandbox's. `ports` may be NULL. A token that was revoked stays so. */
int request_set_ports(const Paddock__V1__PortSettings *ports, struct sandbox *sandbox,
                      pd_arena *arena, pd_error *err);

/* Each is NULL where the caller left it out. */
struct shape_wish {
    const Google__Protobuf__UInt32Value *vcpus, *memory_mib, *disk_mib;
};
#define SHAPE_WISH(request)                                                                        \
    ((struct shape_wish){(request)->vcpus, (request)->memory_mib, (request)->disk_mib})

/* From another service, to which a zero stands for that. `shape` may be NULL. */
struct shape_wish request_wish(const Paddock__V1__Shape *shape, pd_arena *arena);

/* `shape` holds the defaults. */
int request_check_shape(struct shape_wish wish, struct shape *shape, pd_error *err);

/* The same for a start from a snapshot, whose shape is the default. */
int request_check_reshape(struct shape_wish wish, bool boots, struct shape *shape, pd_error *err);

/* Lays `added` over the JSON object `labels`. */
int request_add_labels(pd_string_map added, const char **labels, pd_arena *arena, pd_error *err);

/* An absent duration gives NO_TIMEOUT. */
int request_check_timeout(const Google__Protobuf__Duration *duration, int64_t *timeout_ms,
                          pd_error *err);

struct sandbox_filter {
    const char *states;    /* names with commas between; NULL for any */
    const char *labels;    /* a JSON object */
    const char *template;  /* NULL for any */
    const char *parent_id; /* NULL for any */
    const char *owner;     /* NULL for any */
    int64_t min_create_time;
    bool oldest_first;
};

int request_check_filter(const Paddock__V1__ListSandboxesRequest *request,
                         struct sandbox_filter *filter, pd_arena *arena, pd_error *err);

/* An environment is a request with only `env` and `id_variables`, each name once. This one is the
 * request's, laid over `inherited` unless that is NULL. NULL if it is beyond the limits. */
typedef Paddock__V1__CreateSandboxRequest environment;
environment *request_environment(const Paddock__V1__CreateSandboxRequest *request,
                                 const environment *inherited, pd_arena *arena, pd_error *err);

/* Puts all variables of one sandbox into the map `env` of `message`, each name once. Its own win
 * over the placeholders of its secrets. */
void request_put_environment(const environment *variables, pd_string_map placeholders,
                             const char *sandbox_id, ProtobufCMessage *message, pd_arena *arena);
