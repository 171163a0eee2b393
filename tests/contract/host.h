/* The suite's own host: a helper and a pager in a scratch folder.
 *
 * Tests run as the worker's user, as the runtime does in earnest, and are root only where they say
 * so. Every function here fails the test if it cannot do its job. */
#pragma once

#include "common/base/arena.h"
#include "services/host-worker/helper/cgroups.h"
#include "services/host-worker/runtime/runtime.h"
#include "tests/unit/unit.h"

typedef struct suite_settings {
    const char *runtime;
    const char *images_dir;
    const char *scratch_dir;
    bool core;
    const char *only;
    const char *skip;
} suite_settings;

typedef struct test_host {
    suite_settings settings;
    pd_arena arena; /* lasts for the whole run */
    const char *base_dir;
    const char *dir;
    const char *config;
    cgroups groups;
    uid_t worker_uid, pager_uid;
    pid_t helper;
    runtime *rt;
} test_host;

extern test_host the_host;

#define text_of(...) pd_arena_format(&the_host.arena, __VA_ARGS__)

void become_root(void);
void become_worker(void);

/* Makes the folder and the config, and starts nothing. */
void host_create(void);
/* Fails nothing. Returns whether the teardown worked. */
bool host_remove(void);

/* `flags`, which NULL ends, may be NULL. It returns once the helper answers. */
void host_start_helper(const char *const *flags);
void host_end_helper(int signal_number);
/* A new runtime in place of the old, whose VMs must have been released. */
void host_rejoin(void);
/* The three above in turn. */
void host_restart_helper(const char *const *flags);

bool host_runs_firecracker(void);

/* Runs one of the product's programs as root with the host's config, and gives its exit code.
 * `verb` may be NULL, and `rest` as for `flags`. */
int host_run(const char *program, const char *verb, const char *const *rest, const char *input,
             const char **output);

pid_t host_pager_pid(void);
void kill_and_await(pid_t pid);

/* Both read as root. */
const char *read_text(const char *path);
/* The names in a folder, each followed by a space. */
const char *list_folder(const char *path);
