/* FileService and TreeService. Each serve_ function takes the call. */
#pragma once

#include "services/guest-agent/call/call.h"

void serve_read_file(struct call *call);

void serve_write_file(struct call *call);
const char *key_of_write_file(const void *request);

void serve_stat_file(struct call *call);
void serve_list_files(struct call *call);
void serve_make_directory(struct call *call);
void serve_move_file(struct call *call);
void serve_remove_file(struct call *call);

void serve_watch_files(struct call *call);
void serve_create_watcher(struct call *call);
void serve_poll_watcher(struct call *call);
void serve_delete_watcher(struct call *call);

void serve_read_tree(struct call *call);
void serve_write_tree(struct call *call);
