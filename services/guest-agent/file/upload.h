/* A file that is being written. Unless it is written in place, it has no name until it is
 * committed, so an upload that breaks off leaves nothing behind. */
#pragma once

#include "services/guest-agent/file/actor.h"

struct upload {
    int fd; /* non-blocking; the caller closes it */
    bool nameless;
    const char *path; /* with links followed */
};

/* Makes the parents too. A file that is replaced keeps its owner. */
int upload_open(struct upload *upload, const char *path, const WriteTarget *target,
                const struct user *user, pd_arena *arena, pd_error *err);

int upload_commit(const struct upload *upload, pd_arena *arena, pd_error *err);
