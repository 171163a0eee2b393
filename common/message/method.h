/* What the protos say of each RPC. The tables are generated: `<file>.methods.h` declares
 * pd_method_<name> for each RPC and pd_<service> for each service. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

typedef struct pd_method {
    const char *path; /* "/paddock.v1.SandboxService/CreateSandbox" */
    const char *name; /* "CreateSandbox" */
    const ProtobufCMessageDescriptor *request;
    const ProtobufCMessageDescriptor *response;
    bool client_streams;
    bool server_streams;
    const char *const *callers; /* the services that may call it, ended by NULL; "*" is any */
    /* The option paddock.v1.rule; zero for a call that is not public. */
    int role;    /* a Paddock__V1__Role */
    int backend; /* a Paddock__V1__Backend */
    bool audited;
} pd_method;

typedef struct pd_service_table {
    const char *name; /* "paddock.v1.SandboxService" */
    const pd_method *const *methods;
    size_t count;
} pd_service_table;

/* Every service of the package paddock.v1, ended by NULL. */
extern const pd_service_table *const pd_public_services[];

/* The method at `path` among `services`, which NULL ends; NULL if there is none. */
const pd_method *pd_method_find(const pd_service_table *const *services, const char *path);
