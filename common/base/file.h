/* Whole small files and blocking descriptors. `dir` is a directory descriptor or AT_FDCWD. */
#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include "common/base/arena.h"
#include "common/base/buffer.h"
#include "common/base/error.h"

int pd_write_all(int fd, const void *data, size_t length, pd_error *err);

/* Appends the file to `out`. A file of more than `limit` bytes is an error. */
int pd_file_read(int dir, const char *path, size_t limit, pd_buffer *out, pd_error *err);

/* The lines of a text file as editors save it, in `arena` and ended by NULL: without a byte order
 * mark, and without white space at either end of each. NULL on failure. */
char **pd_file_read_lines(const char *path, size_t limit, pd_arena *arena, pd_error *err);

/* Replaces the file in one step. With `durable`, it also survives a power cut. */
int pd_file_replace(int dir, const char *path, const void *data, size_t length, mode_t mode,
                    bool durable, pd_error *err);

/* Writes `text` into a file that exists, as for /proc and /sys. */
int pd_file_put(int dir, const char *path, const char *text, pd_error *err);

/* Makes the directory and its parents. One that exists is left as it is. */
int pd_directory_make(const char *path, mode_t mode, pd_error *err);

/* The names in a directory but "." and "..", sorted, in `arena`. NULL on failure. */
char **pd_directory_list(int dir, const char *path, pd_arena *arena, size_t *count, pd_error *err);

/* Removes a file or a tree without following links or entering other mounts. A missing path is
 * no error. */
int pd_tree_remove(int dir, const char *path, pd_error *err);

/* Raises this process's limit on open files as far as it goes, and returns the limit. */
size_t pd_raise_file_limit(void);

/* The path of a program that is installed beside the running one. The caller frees it. */
char *pd_sibling_program(const char *name);
