/* A path in a volume, as the commands take it. */
#pragma once

#include "cli/client/client.h"
#include "paddock/v1/volumes.methods.h"

typedef Paddock__V1__VolumeFile volume_file;

#define VOLUME_FILE_TYPE(name) PADDOCK__V1__VOLUME_FILE_TYPE__VOLUME_FILE_TYPE_##name

typedef struct remote {
    char *volume; /* NULL if the text is a local path */
    const char *path;
} remote;

/* "VOLUME:PATH", where "VOLUME:" is its root. All else is local, "./a:b" too. */
remote remote_parse(pd_arena *arena, const char *text);

/* The same for an operand that must be of that form. */
int remote_operand(cli_call *call, size_t index, remote *parsed, pd_error *err);

int remote_stat(client *api, remote at, pd_arena *arena, volume_file **file, pd_error *err);

/* Whether it is a directory or leads to one. What does not exist is none. */
int remote_is_directory(client *api, remote at, bool *is_directory, pd_error *err);

/* All that is in a directory, down to `depth`, sorted by path. NULL on failure. */
volume_file **remote_list(client *api, remote at, uint32_t depth, pd_arena *arena, size_t *count,
                          pd_error *err);

const char *remote_text(pd_arena *arena, ProtobufCBinaryData bytes);
