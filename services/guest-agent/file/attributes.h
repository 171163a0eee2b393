/* A file's extended attributes in the `user.` namespace. */
#pragma once

#include "common/message/message.h"
#include "services/guest-agent/call/messages.h"

/* Adds those that are text to `info`. */
void attributes_describe(const char *path, FileInfo *info, pd_arena *arena);

int attributes_check(pd_string_map attributes, pd_error *err);
/* Leaves the file with these and no others. */
int attributes_replace(int fd, pd_string_map attributes, pd_error *err);
