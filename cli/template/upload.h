/* Sends build contexts and images' archives, unless the fleet already has the same bytes. */
#pragma once

#include "cli/client/client.h"

/* Both give the upload's key, or NULL. */

/* "-" is stdin. */
char *upload_archive(client *api, const char *path, pd_arena *arena, pd_error *err);

/* Leaves out what `<dockerfile>.dockerignore` names, or else the folder's .dockerignore. */
char *upload_context(client *api, const char *folder, const char *dockerfile, pd_arena *arena,
                     pd_error *err);
