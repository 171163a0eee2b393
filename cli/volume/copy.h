/* Copying between this machine and a volume. Files, folders and symbolic links are kept, with their
 * permission bits, and files with their times. Anything else is left out with a warning. */
#pragma once

#include "cli/volume/remote.h"

/* How many of a folder's files are under way at once. */
enum { FILES_AT_ONCE = 8 };

typedef struct volume_copy {
    client *api;
    const char *local; /* may be "-" for a file */
    remote remote;
    uint64_t files; /* copied so far */
    uint64_t bytes;
} volume_copy;

/* Each file is replaced in one step. A folder is merged into one that exists. */
int volume_upload(volume_copy *copy, bool is_folder, pd_error *err);
/* A volume is hostile: nothing is written outside the folder or through a link, and nothing
 * becomes setuid or setgid. */
int volume_download(volume_copy *copy, bool is_folder, pd_error *err);

void copy_show_progress(const volume_copy *copy);
void copy_warn_left_out(const char *path);
