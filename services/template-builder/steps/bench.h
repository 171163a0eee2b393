/* What one walk holds on to between steps: its sandboxes, its context, and the latest output. */
#pragma once

#include "services/template-builder/context/tree.h"
#include "services/template-builder/steps/key.h"
#include "services/template-builder/steps/scope.h"

struct bench_slot {
    struct guest *guest; /* or NULL */
    const char *disk_id; /* what its disk is the same as; NULL while a step changes it */
};

/* It is ready once it has a host and an arena. */
struct bench {
    const struct walk_host *host;
    pd_arena *arena;
    struct bench_slot slots[2]; /* the one that was used last comes first */
    const char *upload;
    tree *context;
    pd_buffer tail;
};

void bench_done(struct bench *bench);

/* A sandbox with this disk. It lasts until another is asked for, or else for as long as
 * bench_change_disk works in it. NULL on failure. */
struct guest *bench_sandbox(struct bench *bench, const char *disk_id, pd_error *err);

/* An upload's files, which last until another's are asked for. NULL on failure. */
const tree *bench_context(struct bench *bench, const char *upload, pd_error *err);

/* A guest_output, whose user is the bench. */
void bench_output(void *user, const void *data, size_t length);
/* The end of what the last step wrote, as UTF-8. */
char *bench_tail(struct bench *bench);

typedef int bench_action(struct guest *guest, void *user, pd_error *err);

/* Takes the scope to the disk that the cache has under `key`, or else that `action` makes. */
int bench_change_disk(struct bench *bench, struct scope *scope, struct key *key,
                      bench_action *action, void *user, pd_error *err);
