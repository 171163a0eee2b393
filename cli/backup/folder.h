/* A backup's folder. docs/backup.md describes the format. */
#pragma once

#include <sys/types.h>

#include "common/base/arena.h"
#include "common/base/buffer.h"
#include "common/base/map.h"

/* What the names of its files start with. */
#define BACKUP_DATABASES "databases/"
#define BACKUP_PACKS "packs/"
#define BACKUP_KEYS "keys/"

/* For packs and keys, which are read whole. */
#define BACKUP_MAX_PIECE (64 * PD_MIB)

typedef struct backup_file {
    const char *name;
    char digest[64 + 1];
} backup_file;

/* A zeroed one is closed. */
typedef struct backup {
    pd_arena arena;
    const char *dir;
    const char *keys_dir;
    pd_map files;     /* backup_file, by name */
    const char *time; /* the moment that it holds, by RFC 3339 */
    uint64_t bytes;   /* of the files that have been added or checked */
} backup;

/* `keys_dir` is NULL unless the keys are kept apart. Close it even if this fails. */
int backup_open(backup *self, const char *dir, const char *keys_dir, pd_error *err);
void backup_close(backup *self);

/* The caller frees it. */
char *backup_path(const backup *self, const char *name);
char *backup_dump_name(const char *database);

/* Those whose names start with `prefix`, ended by NULL. The caller frees the array. */
backup_file **backup_list(const backup *self, const char *prefix);

/* Reads every file, or all but the keys, and fails if one is not as it was written. */
int backup_check_all(backup *self, bool with_keys, pd_error *err);

/* Writing one. The folders must be new or empty. After that, it is either finished or discarded. */
int backup_begin(backup *self, const char *dir, const char *keys_dir, pd_error *err);
int backup_write(backup *self, const char *name, const pd_buffer *contents, mode_t mode,
                 pd_error *err);
/* Adds a file that the caller has made at its path. */
int backup_add(backup *self, const char *name, pd_error *err);
/* Adds `other`'s file of that name by a hard link. False if it has none that is sound. */
bool backup_share(backup *self, backup *other, const char *name);
int backup_finish(backup *self, const char *time, pd_error *err);
void backup_discard(const backup *self);

/* Makes the folder if it is missing, and closes it to others. Fails if it holds anything. */
int make_private_folder(const char *path, pd_error *err);
/* Writes a file durably, with the folders above it. */
int write_with_parents(const char *path, const pd_buffer *contents, mode_t mode, pd_error *err);
