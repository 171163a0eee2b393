/* Moving one file or folder between this machine and a sandbox. */
#pragma once

#include <sys/types.h>

#include "cli/client/client.h"

typedef struct transfer {
    client *api;
    pd_arena *arena;
    const char *sandbox_id;
    const char *user; /* NULL: the template's */
    const char *local;
    const char *remote;
} transfer;

/* A file is replaced in one step once all of it has arrived. `local` may be "-". */
int upload_file(const transfer *t, pd_error *err);
int download_file(const transfer *t, pd_error *err);

/* These need `tar` in the sandbox. They merge into a folder that exists. */
int upload_folder(const transfer *t, pd_error *err);
int download_folder(const transfer *t, pd_error *err);

static inline void show_transferred(uint64_t total)
{
    cli_meter("Copied %.1f MiB", (double)total / PD_MIB);
}
