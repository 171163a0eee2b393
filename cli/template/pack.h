#pragma once

#include "cli/template/ignore.h"

/* Writes a folder to `fd` as a compressed tar. Links are not followed, and only files, folders and
 * links go in. The same folder gives the same bytes. */
int pack_context(const char *folder, const ignore_rules *rules, int fd, pd_error *err);
