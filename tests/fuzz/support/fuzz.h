/* What a fuzz target is, and how it takes its input apart. docs/fuzzing.md has the whole. */
#pragma once

#include <string.h>

#include "common/base/arena.h"
#include "common/base/buffer.h"
#include "common/base/text.h"

typedef struct fuzz_bytes {
    const uint8_t *data;
    size_t length;
} fuzz_bytes;

/* It ends the process if the parser breaks a promise, and otherwise says whether the parser took
 * the input. `arena` lasts for the one input. */
typedef bool fuzz_function(fuzz_bytes input, pd_arena *arena);

/* A NULL name ends a table of these. */
typedef struct fuzz_mode {
    const char *name;
    fuzz_function *run;
} fuzz_mode;

/* Runs the mode that the input's first line names, on the rest. */
bool fuzz_choose(const fuzz_mode *modes, fuzz_bytes input, pd_arena *arena);

/* Each source of a target is one part of it, and ends with this. `name` is that of the file, and of
 * its corpus. */
#define FUZZ_PART(name, function)                                                                  \
    __attribute__((constructor)) static void add_part(void)                                        \
    {                                                                                              \
        fuzz_add_part((fuzz_mode){name, function});                                                \
    }

void fuzz_add_part(fuzz_mode part);
const fuzz_mode *fuzz_parts(void);

/* What libFuzzer and the replay call. The first line names a part. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length);
bool fuzz_run(const uint8_t *data, size_t length);

#define require(condition) pd_assert(condition)

/* For the error of a call that has failed, which must have been zeroed before. It requires that a
 * user could read it, and is false. */
bool fuzz_refused(const pd_error *err);

/* The last of those errors for this input, or "". */
const char *fuzz_last_refusal(void);

/* These take from the front of `rest`. At its end they give zeros, or nothing. */

uint8_t fuzz_byte(fuzz_bytes *rest);
fuzz_bytes fuzz_take(fuzz_bytes *rest, size_t most);
/* Without its end, and cut at any NUL. */
char *fuzz_line(fuzz_bytes *rest, pd_arena *arena);
/* Up to a line that holds only "%%". */
fuzz_bytes fuzz_part(fuzz_bytes *rest);
/* For parsers of streams: all of it if `whole`, or else a few bytes, as the contents decide. */
fuzz_bytes fuzz_piece(fuzz_bytes *rest, bool whole);

/* A copy, cut at any NUL. */
char *fuzz_text(fuzz_bytes bytes, pd_arena *arena);
/* A copy with no room after it, so that a read past its length is seen. */
pd_buffer fuzz_buffer(fuzz_bytes bytes);
fuzz_bytes fuzz_view(const pd_buffer *buffer);
bool fuzz_equal(fuzz_bytes a, fuzz_bytes b);
bool fuzz_holds(fuzz_bytes bytes, const char *text);

/* A file in memory with these contents, read from its start. The caller closes it. */
int fuzz_file(fuzz_bytes contents);
char *fuzz_path(int fd, pd_arena *arena);
/* One end of a socket pair, at which `contents` and then their end wait. Close both. */
int fuzz_socket(fuzz_bytes contents, int *peer);

/* A new folder in memory, which is removed with its scope. A crash leaves it in /dev/shm. */
typedef struct fuzz_folder {
    char path[sizeof "/dev/shm/paddock-fuzz-XXXXXX"];
    int fd;
} fuzz_folder;

fuzz_folder fuzz_folder_new(void);
void fuzz_folder_done(fuzz_folder *folder);
#define fuzz_autofolder pd_cleanup(fuzz_folder_done)
/* Makes the file, and the folders above it. */
void fuzz_folder_put(const fuzz_folder *folder, const char *name, fuzz_bytes contents);

/* Whether it has no control character but tabs, and so cannot end a line or a header. */
bool fuzz_is_one_line(const char *text);
/* Whether "/a/b" or "a/b" has no part that is empty, "." or "..". */
bool fuzz_is_clean_path(const char *path);
