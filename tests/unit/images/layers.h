/* Tar files for tests, and a look into the disks that are made of them. */
#pragma once

#include <sys/stat.h>

#include "common/base/arena.h"
#include "services/template-builder/disk/disk.h"
#include "services/template-builder/disk/filesystem.h"
#include "tests/unit/unit.h"

typedef struct bytes {
    const void *data;
    size_t length;
} bytes;

bytes bytes_of(const char *text);
bytes random_bytes(size_t length, uint64_t seed, pd_arena *arena);

typedef struct member {
    const char *path;    /* NULL ends a list */
    const char *text;    /* a file's contents, or a symbolic link's target */
    uint32_t mode;       /* 0 is a plain file */
    const char *same_as; /* makes it a hard link */
    bytes data;          /* in place of `text` */
    int64_t hole;        /* before the contents */
    int64_t uid, gid, mtime;
    unsigned major, minor;
    const char *xattr;
    bytes xattr_value;
} member;

#define DIRECTORY(name)                                                                            \
    {                                                                                              \
        name, .mode = S_IFDIR | 0755                                                               \
    }
#define SYMLINK(name, target)                                                                      \
    {                                                                                              \
        name, target, S_IFLNK | 0777                                                               \
    }
#define HARDLINK(name, target)                                                                     \
    {                                                                                              \
        name, .same_as = (target)                                                                  \
    }
#define TAR(arena, ...) tar_of((const member[]){__VA_ARGS__, {0}}, arena)

bytes tar_of(const member *members, pd_arena *arena);
/* `filter` is "gzip", "zstd" or the like. */
bytes compressed(bytes plain, const char *filter, pd_arena *arena);

/* A file without a name. */
int file_of(bytes contents);

#define ROOMY ((disk_limits){4096 * PD_MIB, 1000000})

/* Applies uncompressed layers, and returns the disk's file or -1. */
int convert(const bytes *layers, size_t count, disk_limits limits, pd_error *err);

/* Fails the test unless e2fsck finds nothing at all. */
void assert_sound(int disk_fd);
/* Runs a program of e2fsprogs on the disk, and returns its exit code. */
int run_on_disk(const char *program, const char *option, int disk_fd, const char *last);

/* All but /lost+found, in order and with spaces between: "a/ a/file=text a/link->target null!". */
const char *disk_listing(int disk_fd, pd_arena *arena);
struct ext2_inode_large disk_stat(int disk_fd, const char *path, ext2_ino_t *ino);
bytes disk_read(int disk_fd, const char *path, uint64_t offset, size_t length, pd_arena *arena);
/* Its `data` is NULL if there is none. */
bytes disk_xattr(int disk_fd, const char *path, const char *name, pd_arena *arena);
