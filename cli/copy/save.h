/* The local end of a download. */
#pragma once

#include <sys/types.h>
#include <time.h>

#include "cli/frame/interrupt.h"

typedef struct file_traits {
    mode_t mode;
    struct timespec modify_time; /* left alone: the present */
} file_traits;

typedef struct file_source {
    /* Writes the contents to `fd`, and sets what it knows of `traits`. */
    int (*fill)(const void *user, int fd, file_traits *traits, pd_error *err);
    const void *user;
} file_source;

/* `path` may be "-" or a device. A file is replaced in one step once all of it has arrived, and a
 * symbolic link is refused. */
int save_file(const char *path, file_source source, pd_loop *loop, pd_error *err);

/* Replaces whatever has that name in `dir`, but for a folder. Errors call it `shown`. */
int save_in(int dir, const char *name, const char *shown, file_source source, pd_error *err);

/* While it lasts, an interrupt fails the download instead of ending the program, so that no draft
 * is left. NULL on failure. */
pd_watch *save_watch_signals(pd_loop *loop, pd_error *err);
PD_DEFINE_CLEANUP(pd_watch, cli_unwatch_signals)
