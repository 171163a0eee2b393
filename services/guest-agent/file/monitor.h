/* The changes in a directory, from inotify. Any thread may use a monitor, and its calls block. */
#pragma once

#include "common/base/buffer.h"
#include "services/guest-agent/call/messages.h"

struct monitor;

struct monitor *monitor_new(const char *path, bool recursive, bool describe_files, pd_error *err);
struct monitor *monitor_ref(struct monitor *monitor);
void monitor_unref(struct monitor *monitor);

/* Readable when there are changes to collect. */
int monitor_fd(const struct monitor *monitor);

/* Reads the changes so far, and keeps them. If `events` is not NULL, it gets all that are kept, as
 * an encoded WatchFilesResponse. Once the watch cannot go on, this fails unless it gives events. */
int monitor_collect(struct monitor *monitor, pd_buffer *events, pd_error *err);
