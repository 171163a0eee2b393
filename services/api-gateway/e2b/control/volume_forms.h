/* Volumes, their mounts and their files: E2B's forms as native ones, and the reverse. */
#pragma once

#include "common/http/url.h"
#include "common/json/json.h"
#include "e2b/api.pb-c.h"
#include "paddock/v1/sandboxes.pb-c.h"
#include "paddock/v1/volumes.pb-c.h"

/* The token is empty for a read-only key, since the SDKs need the field. */
json_t *e2b_describe_volume(const Paddock__V1__Volume *volume, bool with_token);

/* Adds a create's mounts to `request`, from `arena`. The scheduler checks them. */
void e2b_read_mounts(const E2b__CreateBody *create, pd_arena *arena,
                     Paddock__V1__CreateSandboxRequest *request);
json_t *e2b_describe_mounts(const Paddock__V1__Sandbox *sandbox);

/* The query of a request that makes a file or a directory, but for its path. */
struct e2b_new_file {
    Paddock__V1__VolumeFileMetadata *metadata;
    bool force; /* the parents are made, and the path need not be free */
};

int e2b_read_new_file(const pd_url_query *query, pd_arena *arena, struct e2b_new_file *file,
                      pd_error *err);

/* The body of a request that changes a file's owner or mode. NULL on failure. */
Paddock__V1__VolumeFileMetadata *e2b_read_file_change(const json_t *body, pd_arena *arena,
                                                      pd_error *err);

json_t *e2b_describe_volume_file(const Paddock__V1__VolumeFile *file);
