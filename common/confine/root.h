/* A read-only root for jailed processes, which holds only the files that it is given. It is mounted
 * in a namespace of its own, and keeps those files even if an upgrade replaces them. */
#pragma once

#include "common/base/arena.h"
#include "common/base/error.h"

typedef struct pd_root_file {
    const char *source; /* on the host */
    const char *target; /* absolute, in the root */
    struct pd_root_file *next;
} pd_root_file;

/* It starts with only its arena. */
typedef struct pd_root_files {
    pd_arena *arena;
    pd_root_file *first;
} pd_root_files;

void pd_root_files_add(pd_root_files *files, const char *source, const char *target);
/* Adds the loader of a trusted program, and its shared libraries in `folder`. */
int pd_root_files_add_libraries(pd_root_files *files, const char *program, const char *folder,
                                pd_error *err);

/* Adds the files to the new root, which is the working directory while it runs. */
typedef int pd_root_filler(const void *user, pd_error *err);

/* `mount_point` is any folder that holds none of the files; it does not change. `*namespace_fd` is
 * all that keeps the namespace. The process must have one thread, and is left working in "/". */
int pd_root_make(const char *mount_point, pd_root_filler *fill, const void *user, int *namespace_fd,
                 pd_error *err);

/* For a filler: shows the host's file `source` at the absolute path `target`. */
int pd_root_show(const char *source, const char *target, pd_error *err);
int pd_root_show_all(const pd_root_files *files, pd_error *err);

/* Moves the process into a copy of the namespace. */
int pd_root_enter(int namespace_fd, pd_error *err);
