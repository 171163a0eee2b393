/* Folders as tar streams. Files, folders and links are kept, with their permission bits and times;
 * owners are not, and anything else is left out with a warning. */
#pragma once

#include "common/base/error.h"

/* Writes what is in `folder` to `fd`, without following links. With `with_top`, the folder's own
 * mode goes along, as the entry ".". */
int tar_pack(const char *folder, bool with_top, int fd, pd_error *err);

/* Reads `fd` to its end, into `folder`, which must be no link. The stream is hostile: nothing is
 * written outside the folder or through a link, and nothing becomes setuid or setgid. Without
 * `with_top`, the stream cannot change the folder's own mode.
 *
 * It changes the working directory while it runs. */
int tar_unpack(const char *folder, bool with_top, int fd, pd_error *err);
