/* The processes that make up the local fleet. */
#pragma once

#include "cli/fleet/fleet.h"
#include "cli/fleet/process.h"

typedef struct member member;

typedef struct member_kind {
    const char *name;
    bool per_host;
    bool replicated;
    const char *user;     /* NULL: root */
    int port_index;       /* in fleet_settings.ports, or NO_PORT */
    const char *database; /* the name of its own, or NULL */
    int stop_signal;
    /* Writes the files that it needs, and says how to start it. */
    int (*prepare)(const member *m, launch *how, pd_error *err);
    bool (*is_ready)(const member *m);
    /* Removes what it leaves behind when it is stopped. May be NULL. */
    int (*tear_down)(const member *m, pd_error *err);
} member_kind;

enum { NO_PORT = -1 };

struct member {
    const fleet *fleet;
    const member_kind *kind;
    const char *name;    /* "scheduler", "scheduler-2", "host-worker-1" */
    int replica;         /* from 0. All share the first one's folder and settings */
    int host;            /* from 1; 0 if it belongs to no host */
    const char *host_id; /* "host-1", or NULL */
    const char *user;    /* NULL: root */
    int port;            /* or 0 */
};

extern const member_kind postgres_kind, nats_kind, broker_kind, store_kind, governor_kind,
    scheduler_kind, builder_kind, tools_kind, gateway_kind, helper_kind, egress_kind, worker_kind;

member member_of(const fleet *f, const member_kind *kind, int host);

/* Where the replicas listen, as the setting of those who call them. */
const char *replica_addresses(const fleet *f, const member_kind *kind);
/* How many live members have this one's port. */
int member_port_users(const member *m);

typedef struct member_list {
    member *items;
    size_t count;
} member_list;

/* In the order in which they start. */
member_list fleet_members(const fleet *f);

/* Its pid, or 0 if it is not running. */
pid_t member_pid(const member *m);
/* Whether it was started and has not been stopped since. If it has no pid, it has crashed. */
bool member_was_started(const member *m);

/* Returns once it is ready. If it fails to start, the error quotes its log. */
int member_start(const member *m, pd_error *err);
/* Fails with "<name> <what>", and the likely cause from the end of its log. */
int member_fail(const member *m, const char *what, pd_error *err);
/* Both are harmless on a member that is not running. A halt ends only its process. */
int member_halt(const member *m, pd_error *err);
int member_stop(const member *m, pd_error *err);

/* Stops and tears down every member, going on past failures. */
int fleet_stop(const fleet *f, pd_error *err);

const char *member_log_path(const member *m);
const char *member_host_dir(const member *m);

/* A file in the member's own folder. */
const char *member_file(const member *m, const char *name);
/* Writes such a file, so that only the member can read it and only root can change it. */
int member_write(const member *m, const char *name, const char *text, pd_error *err);

/* A member_kind.is_ready. */
bool member_listens(const member *m);
