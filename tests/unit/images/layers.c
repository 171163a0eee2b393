#include "tests/unit/images/layers.h"

#include <archive.h>
#include <archive_entry.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/map.h"
#include "common/base/text.h"

bytes bytes_of(const char *text)
{
    return (bytes){text, text ? strlen(text) : 0};
}

bytes random_bytes(size_t length, uint64_t seed, pd_arena *arena)
{
    uint8_t *data = pd_arena_alloc(arena, length);
    for (size_t i = 0; i < length; i++)
        data[i] = (uint8_t)next_random(&seed);
    return (bytes){data, length};
}

static la_ssize_t append(struct archive *writer, void *buffer, const void *data, size_t length)
{
    (void)writer;
    pd_buffer_append(buffer, data, length);
    return (la_ssize_t)length;
}

static void write_hole(struct archive *writer, int64_t length)
{
    static const char zeros[65536];
    for (; length > 0; length -= (int64_t)sizeof zeros)
        archive_write_data(writer, zeros, PD_MIN((size_t)length, sizeof zeros));
}

static void write_member(struct archive *writer, const member *given)
{
    uint32_t mode = given->mode ? given->mode : S_IFREG | 0644;
    bytes data = given->data.data ? given->data : bytes_of(S_ISREG(mode) ? given->text : NULL);
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, given->path);
    archive_entry_set_mode(entry, mode);
    archive_entry_set_uid(entry, given->uid);
    archive_entry_set_gid(entry, given->gid);
    archive_entry_set_mtime(entry, given->mtime, 0);
    archive_entry_set_rdevmajor(entry, given->major);
    archive_entry_set_rdevminor(entry, given->minor);
    archive_entry_set_size(entry, given->hole + (int64_t)data.length);
    if (given->same_as)
        archive_entry_set_hardlink(entry, given->same_as);
    if (S_ISLNK(mode))
        archive_entry_set_symlink(entry, given->text);
    if (given->hole)
        archive_entry_sparse_add_entry(entry, given->hole, (int64_t)data.length);
    if (given->xattr)
        archive_entry_xattr_add_entry(entry, given->xattr, given->xattr_value.data,
                                      given->xattr_value.length);
    assert_true(archive_write_header(writer, entry) >= ARCHIVE_WARN);
    write_hole(writer, given->hole);
    if (data.length)
        assert_int_equal(archive_write_data(writer, data.data, data.length), data.length);
    archive_entry_free(entry);
}

static bytes write_all(struct archive *writer, const member *members, pd_arena *arena)
{
    pd_autobuffer pd_buffer out = {0};
    archive_write_set_bytes_in_last_block(writer, 1);
    assert_int_equal(archive_write_open(writer, &out, NULL, append, NULL), ARCHIVE_OK);
    for (; members->path; members++)
        write_member(writer, members);
    assert_int_equal(archive_write_free(writer), ARCHIVE_OK);
    return (bytes){pd_arena_copy(arena, out.data, out.length), out.length};
}

bytes tar_of(const member *members, pd_arena *arena)
{
    struct archive *writer = archive_write_new();
    archive_write_set_format_pax_restricted(writer);
    /* As Go writes them. */
    archive_write_set_options(writer, "xattrheader=SCHILY");
    return write_all(writer, members, arena);
}

bytes compressed(bytes plain, const char *filter, pd_arena *arena)
{
    struct archive *writer = archive_write_new();
    archive_write_set_format_raw(writer);
    assert_int_equal(archive_write_add_filter_by_name(writer, filter), ARCHIVE_OK);
    return write_all(writer, (member[]){{"data", .data = plain}, {0}}, arena);
}

int file_of(bytes contents)
{
    int fd = open("/var/tmp", O_TMPFILE | O_RDWR, 0600);
    assert_true(fd >= 0);
    assert_int_equal(pd_write_all(fd, contents.data, contents.length, NULL), 0);
    return fd;
}

int convert(const bytes *layers, size_t count, disk_limits limits, pd_error *err)
{
    pd_autoclose int fd = file_of((bytes){0});
    pd_auto(disk) disk *made = disk_new(fd, limits, err);
    if (!made)
        return -1;
    for (size_t i = 0; i < count; i++) {
        pd_autoclose int layer = file_of(layers[i]);
        digest diff_id = digest_of(layers[i].data, layers[i].length);
        if (disk_apply(made, (file_span){layer, 0, layers[i].length}, &diff_id, err) < 0)
            return -1;
    }
    return disk_finish(made, "/", err) < 0 ? -1 : pd_take_fd(&fd);
}

int run_on_disk(const char *program, const char *option, int disk_fd, const char *last)
{
    pd_autofree char *path = pd_format("/sbin/%s", program);
    pd_autofree char *file = pd_format("/proc/%d/fd/%d", getpid(), disk_fd);
    pd_autoclose int output = file_of((bytes){0});
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    pid_t pid;
    int status;
    char *argv[] = {path, (char *)option, file, (char *)last, NULL};
    assert_int_equal(posix_spawn(&pid, path, &actions, NULL, argv, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    assert_int_equal(waitpid(pid, &status, 0), pid);

    /* With -n, e2fsck asks about some faults and still exits with 0. */
    char said[2048] = "";
    assert_true(pread(output, said, sizeof said - 1, 0) >= 0);
    if (status == 0 && !strstr(said, "? no"))
        return 0;
    print_message("%s", said);
    return status ? status : 1;
}

void assert_sound(int disk_fd)
{
    assert_int_equal(run_on_disk("e2fsck", "-fn", disk_fd, NULL), 0);
}

typedef struct struct_ext2_filsys opened;
PD_DEFINE_CLEANUP(opened, ext2fs_free)

static opened *open_disk(int disk_fd)
{
    pd_autofree char *path = pd_format("/proc/self/fd/%d", disk_fd);
    ext2_filsys fs;
    assert_int_equal(ext2fs_open(path, EXT2_FLAG_64BITS, 0, 0, unix_io_manager, &fs), 0);
    return fs;
}

static ext2_ino_t find(opened *fs, const char *path)
{
    ext2_ino_t ino = 0;
    if (ext2fs_namei(fs, EXT2_ROOT_INO, EXT2_ROOT_INO, path, &ino) != 0)
        fail_msg("the disk has no %s", path);
    return ino;
}

static bytes read_inode(opened *fs, ext2_ino_t ino, uint64_t offset, size_t length, pd_arena *arena)
{
    ext2_file_t file;
    unsigned count;
    char *data = pd_arena_alloc(arena, length + 1);
    assert_int_equal(ext2fs_file_open(fs, ino, 0, &file), 0);
    assert_int_equal(ext2fs_file_llseek(file, offset, EXT2_SEEK_SET, NULL), 0);
    assert_int_equal(ext2fs_file_read(file, data, (unsigned)length, &count), 0);
    ext2fs_file_close(file);
    return (bytes){data, count};
}

struct lister {
    opened *fs;
    const char *prefix;
    pd_map *lines;
    pd_arena *arena;
};

static int list_entry(struct ext2_dir_entry *entry, int offset, int size, char *block, void *user)
{
    (void)offset, (void)size, (void)block;
    struct lister at = *(struct lister *)user;
    char *name = pd_arena_copy(at.arena, entry->name, (size_t)ext2fs_dirent_name_len(entry));
    if (pd_text_equal(name, ".") || pd_text_equal(name, "..") || pd_text_equal(name, "lost+found"))
        return 0;
    struct ext2_inode inode;
    assert_int_equal(ext2fs_read_inode(at.fs, entry->inode, &inode), 0);
    const char *mark = "!", *text = "";
    if (S_ISDIR(inode.i_mode)) {
        mark = "/";
    } else if (S_ISREG(inode.i_mode) || S_ISLNK(inode.i_mode)) {
        mark = S_ISREG(inode.i_mode) ? "=" : "->";
        text = ext2fs_is_fast_symlink(&inode)
                   ? (char *)inode.i_block
                   : read_inode(at.fs, entry->inode, 0, FS_BLOCK_SIZE, at.arena).data;
    }
    char *line = pd_arena_format(at.arena, "%s%s%s%s", at.prefix, name, mark, text);
    pd_map_put(at.lines, line, line);
    at.prefix = line;
    if (S_ISDIR(inode.i_mode))
        assert_int_equal(ext2fs_dir_iterate(at.fs, entry->inode, 0, NULL, list_entry, &at), 0);
    return 0;
}

const char *disk_listing(int disk_fd, pd_arena *arena)
{
    pd_auto(opened) opened *fs = open_disk(disk_fd);
    pd_map lines = {0};
    struct lister top = {fs, "", &lines, arena};
    assert_int_equal(ext2fs_dir_iterate(fs, EXT2_ROOT_INO, 0, NULL, list_entry, &top), 0);
    pd_autofree char **sorted = (char **)pd_map_values(&lines);
    pd_autobuffer pd_buffer text = {0};
    for (char **line = sorted; *line; line++)
        pd_buffer_printf(&text, "%s%s", text.length ? " " : "", *line);
    pd_map_done(&lines, NULL);
    return pd_arena_strdup(arena, pd_buffer_text(&text));
}

struct ext2_inode_large disk_stat(int disk_fd, const char *path, ext2_ino_t *ino)
{
    pd_auto(opened) opened *fs = open_disk(disk_fd);
    struct ext2_inode_large inode;
    assert_int_equal(ext2fs_read_inode_full(fs, find(fs, path), (void *)&inode, sizeof inode), 0);
    if (ino)
        *ino = find(fs, path);
    return inode;
}

bytes disk_read(int disk_fd, const char *path, uint64_t offset, size_t length, pd_arena *arena)
{
    pd_auto(opened) opened *fs = open_disk(disk_fd);
    return read_inode(fs, find(fs, path), offset, length, arena);
}

bytes disk_xattr(int disk_fd, const char *path, const char *name, pd_arena *arena)
{
    pd_auto(opened) opened *fs = open_disk(disk_fd);
    struct ext2_xattr_handle *handle;
    assert_int_equal(ext2fs_xattrs_open(fs, find(fs, path), &handle), 0);
    assert_int_equal(ext2fs_xattrs_read(handle), 0);
    pd_autofree void *value = NULL;
    size_t length;
    errcode_t code = ext2fs_xattr_get(handle, name, &value, &length);
    ext2fs_xattrs_close(&handle);
    return code ? (bytes){0} : (bytes){pd_arena_copy(arena, value, length), length};
}
