/* Makes up for what an image lacks, or has in a form that a system cannot run on. */
#pragma once

#include "common/base/error.h"

/* Makes `path` a directory that is not a link. Anything else there is renamed to `path`.image. */
int image_make_mount_point(const char *path, pd_error *err);

/* Like pd_directory_make, but a link that leads nowhere gets its target made. */
int image_make_directory(const char *path, pd_error *err);

/* Sees to /etc and /tmp, and clears what an earlier boot left in /run. A failure is only logged:
 * the owner of a full or damaged disk still wants the files. */
void image_prepare(void);
