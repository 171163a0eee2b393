/* Single files in a build's sandbox. */
#pragma once

#include "services/template-builder/steps/guest.h"

/* A file of up to 1 MiB as text in `arena`. `*text` is NULL if there is no such file. */
int guest_read_text(struct guest *guest, const char *path, pd_arena *arena, char **text,
                    pd_error *err);

/* A file that exists keeps its owner, and with mode 0 its mode. */
int guest_write_text(struct guest *guest, const char *path, uint32_t mode, const char *text,
                     pd_error *err);

/* A missing one is no failure. */
int guest_remove_file(struct guest *guest, const char *path, bool recursive, pd_error *err);

/* 1, or 0 if there is nothing to move. */
int guest_move_file(struct guest *guest, const char *from, const char *to, pd_error *err);

/* With its parents. `user` owns those that were missing. */
int guest_make_directory(struct guest *guest, const char *path, const char *user, pd_error *err);

/* These two follow links, and are 1, 0 or -1. */
int guest_has_directory(struct guest *guest, const char *path, pd_error *err);
int guest_has_file(struct guest *guest, const char *path, pd_error *err);
