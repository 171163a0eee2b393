/* Folders and data for the pager's tests. */
#pragma once

#include "tests/unit/unit.h"

typedef struct scratch {
    char path[32];
    int fd;
} scratch;

scratch scratch_make(void);
void scratch_remove(scratch *folder);

size_t count_names(const scratch *folder, const char *path);
/* The space that the files in `path` take. */
uint64_t bytes_stored(const scratch *folder, const char *path);

void fill_random(void *out, size_t length, uint64_t *seed);
/* A descriptor of a new file in `folder`, which replaces any other of that name. */
int plain_file(const scratch *folder, const char *name, const void *data, size_t length);
