/* One run of h2load. */
#pragma once

#include <sys/types.h>

#include "common/base/arena.h"
#include "common/loop/loop.h"

/* A way to the origin. */
typedef struct route {
    const char *address;    /* to connect to, with its port */
    const char *credential; /* sent as a bearer token */
    int network;            /* a namespace to run in, or -1 */
} route;

typedef struct load {
    const char *program;
    route way;
    const char *url;
    bool http2;
    const char *const *options; /* for h2load, ended by NULL */
    pid_t watched;              /* a process whose memory is sampled, or 0 */
} load;

typedef struct load_result {
    int64_t rate;        /* requests a second */
    int64_t body_bytes;  /* of all responses */
    int64_t peak_memory; /* in bytes */
} load_result;

/* Turns the loop while it runs. Fails unless every request succeeds. */
int load_run(pd_loop *loop, const load *what, load_result *result, pd_error *err);

/* Reads h2load's report, with the same condition. */
int load_parse(const char *output, load_result *result, pd_error *err);

/* In bytes, or 0 if the process has gone. */
int64_t resident_memory(pid_t pid);
