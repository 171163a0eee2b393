#include "cli/backup/folder.h"

#include <errno.h>
#include <libgen.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/frame/interrupt.h"
#include "cli/frame/output.h"
#include "common/base/file.h"
#include "common/base/text.h"

#define DESCRIPTION "backup.json"
/* Written last, so a backup that has it is whole. */
#define SUMS "SHA256SUMS"
#define MAX_SUMS_SIZE (1024 * PD_MIB)

enum { FORMAT = 1, DIGEST_DIGITS = 64 };

PD_DEFINE_CLEANUP(EVP_MD_CTX, EVP_MD_CTX_free)

static void locate(backup *self, const char *dir, const char *keys_dir)
{
    self->dir = dir;
    self->keys_dir = keys_dir ? keys_dir : pd_arena_format(&self->arena, "%s/keys", dir);
}

void backup_close(backup *self)
{
    pd_map_done(&self->files, NULL);
    pd_arena_done(&self->arena);
}

char *backup_path(const backup *self, const char *name)
{
    const char *key = pd_text_after(name, BACKUP_KEYS);
    return pd_format("%s/%s", key ? self->keys_dir : self->dir, key ? key : name);
}

char *backup_dump_name(const char *database)
{
    return pd_format(BACKUP_DATABASES "%s.dump", database);
}

backup_file **backup_list(const backup *self, const char *prefix)
{
    backup_file **files = (backup_file **)pd_map_values(&self->files);
    backup_file **end = files;
    for (backup_file **file = files; *file; file++)
        if (pd_text_after((*file)->name, prefix))
            *end++ = *file;
    *end = NULL;
    return files;
}

/* Names become paths, and lines of the list. */
static bool is_safe_name(const char *name)
{
    pd_autofree char *path = pd_format("/%s/", name);
    return !strstr(path, "/../") && !strstr(path, "//") && !strpbrk(name, "\\\r\n");
}

static void note(backup *self, const char *name, const char *digest)
{
    backup_file *file = pd_arena_new(&self->arena, backup_file);
    file->name = pd_arena_strdup(&self->arena, name);
    memcpy(file->digest, digest, DIGEST_DIGITS);
    pd_map_put(&self->files, name, file);
}

static int digest_file(backup *self, const char *path, char digest[DIGEST_DIGITS + 1],
                       pd_error *err)
{
    pd_autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);
    pd_auto(EVP_MD_CTX) EVP_MD_CTX *context = EVP_MD_CTX_new();
    pd_assert(context && EVP_DigestInit(context, EVP_sha256()));
    uint8_t piece[64 * PD_KIB];
    ssize_t count = -1;
    while (fd >= 0 && (count = TEMP_FAILURE_RETRY(read(fd, piece, sizeof piece))) > 0) {
        pd_assert(EVP_DigestUpdate(context, piece, (size_t)count));
        self->bytes += (size_t)count;
    }
    if (count < 0)
        return pd_fail_errno(err, errno, "cannot read %s", path);
    pd_assert(EVP_DigestFinal(context, piece, NULL));
    pd_hex_encode(digest, piece, DIGEST_DIGITS / 2);
    return 0;
}

/* Reads a file, and fails if it is not as it was written. */
static int backup_check(backup *self, const backup_file *file, pd_error *err)
{
    pd_autofree char *path = backup_path(self, file->name);
    char digest[DIGEST_DIGITS + 1];
    if (digest_file(self, path, digest, err) < 0)
        return -1;
    if (!pd_text_equal(digest, file->digest))
        return pd_fail(err, PD_DATA_LOSS, "%s is damaged, or is of another backup", path);
    return 0;
}

int backup_check_all(backup *self, bool with_keys, pd_error *err)
{
    if (with_keys && access(self->keys_dir, F_OK) < 0)
        return pd_fail(err, PD_NOT_FOUND,
                       "the backup's keys are not in %s; name their folder with --keys",
                       self->keys_dir);
    self->bytes = 0;
    pd_autofree backup_file **files = backup_list(self, "");
    for (size_t i = 0; files[i]; i++) {
        cli_meter("Checking file %zu of %zu", i + 1, self->files.count);
        if ((with_keys || !pd_text_after(files[i]->name, BACKUP_KEYS)) &&
            (cli_check_interrupt(err) < 0 || backup_check(self, files[i], err) < 0))
            return -1;
    }
    return 0;
}

static int read_sums(backup *self, pd_error *err)
{
    pd_autofree char *path = backup_path(self, SUMS);
    if (access(path, F_OK) < 0 && errno == ENOENT)
        return pd_fail(err, PD_NOT_FOUND, "%s holds no finished backup: it has no " SUMS,
                       self->dir);
    pd_autoarena pd_arena arena = {0};
    char **lines = pd_file_read_lines(path, MAX_SUMS_SIZE, &arena, err);
    if (!lines)
        return -1;
    for (size_t i = 0; lines[i]; i++) {
        if (!*lines[i])
            continue;
        bool has_digest = strspn(lines[i], "0123456789abcdef") == DIGEST_DIGITS;
        const char *name = has_digest ? pd_text_after(lines[i] + DIGEST_DIGITS, "  ") : NULL;
        if (!name || !is_safe_name(name))
            return pd_fail(err, PD_DATA_LOSS, "%s is damaged in line %zu", path, i + 1);
        note(self, name, lines[i]);
    }
    return 0;
}

static int read_description(backup *self, pd_error *err)
{
    pd_autofree char *path = backup_path(self, DESCRIPTION);
    pd_autobuffer pd_buffer text = {0};
    pd_auto(json_t) json_t *saved = NULL;
    if (pd_file_read(AT_FDCWD, path, PD_MIB, &text, err) < 0)
        return -1;
    if (pd_json_parse(text.data, text.length, &saved, err) < 0)
        return pd_wrap(err, "%s is damaged", path);
    json_int_t format = json_integer_value(json_object_get(saved, "format"));
    if (format != FORMAT)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "%s has format %lld, and this Paddock reads format %d; use the release that "
                       "wrote it",
                       path, format, FORMAT);
    const char *time = json_string_value(json_object_get(saved, "time"));
    if (!time ||
        json_integer_value(json_object_get(saved, "files")) != (json_int_t)self->files.count)
        return pd_fail(err, PD_DATA_LOSS, "%s is damaged: " SUMS " does not list all its files",
                       self->dir);
    self->time = pd_arena_strdup(&self->arena, time);
    return 0;
}

int backup_open(backup *self, const char *dir, const char *keys_dir, pd_error *err)
{
    locate(self, dir, keys_dir);
    return read_sums(self, err) < 0 ? -1 : read_description(self, err);
}

int make_private_folder(const char *path, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    size_t count;
    if (pd_directory_make(path, 0700, err) < 0 ||
        !pd_directory_list(AT_FDCWD, path, &arena, &count, err))
        return -1;
    if (count > 0)
        return pd_fail(err, PD_ALREADY_EXISTS, "%s is not empty; name a new folder", path);
    return chmod(path, 0700) < 0 ? pd_fail_errno(err, errno, "cannot make %s private", path) : 0;
}

int write_with_parents(const char *path, const pd_buffer *contents, mode_t mode, pd_error *err)
{
    pd_autofree char *parent = pd_strdup(path);
    if (pd_directory_make(dirname(parent), 0755, err) < 0)
        return -1;
    return pd_file_replace(AT_FDCWD, path, contents->data, contents->length, mode, true, err);
}

int backup_begin(backup *self, const char *dir, const char *keys_dir, pd_error *err)
{
    locate(self, dir, keys_dir);
    if (make_private_folder(dir, err) < 0 || make_private_folder(self->keys_dir, err) < 0)
        return -1;
    pd_autofree char *databases = backup_path(self, BACKUP_DATABASES);
    pd_autofree char *packs = backup_path(self, BACKUP_PACKS);
    return make_private_folder(databases, err) < 0 ? -1 : make_private_folder(packs, err);
}

int backup_add(backup *self, const char *name, pd_error *err)
{
    pd_autofree char *path = backup_path(self, name);
    char digest[DIGEST_DIGITS + 1];
    if (digest_file(self, path, digest, err) < 0)
        return -1;
    note(self, name, digest);
    return 0;
}

int backup_write(backup *self, const char *name, const pd_buffer *contents, mode_t mode,
                 pd_error *err)
{
    if (!is_safe_name(name))
        return pd_fail(err, PD_INVALID_ARGUMENT, "a backup cannot hold a file named '%s'", name);
    pd_autofree char *path = backup_path(self, name);
    return write_with_parents(path, contents, mode, err) < 0 ? -1 : backup_add(self, name, err);
}

bool backup_share(backup *self, backup *other, const char *name)
{
    const backup_file *file = pd_map_get(&other->files, name);
    if (!file)
        return false;
    pd_autofree char *from = backup_path(other, name);
    pd_autofree char *to = backup_path(self, name);
    uint64_t before = other->bytes;
    if (backup_check(other, file, NULL) < 0 || link(from, to) < 0)
        return false;
    self->bytes += other->bytes - before;
    note(self, name, file->digest);
    return true;
}

static int describe(backup *self, pd_error *err)
{
    pd_auto(json_t) json_t *description =
        json_pack("{s:i, s:s, s:s, s:I}", "format", FORMAT, "paddockVersion", PADDOCK_VERSION,
                  "time", self->time, "files", (json_int_t)self->files.count + 1);
    pd_autobuffer pd_buffer text = {0};
    pd_json_print(description, PD_JSON_PRETTY, &text);
    pd_buffer_append_text(&text, "\n");
    return backup_write(self, DESCRIPTION, &text, 0600, err);
}

static int sync_folder(const backup *self, const char *name, pd_error *err)
{
    pd_autofree char *path = backup_path(self, name);
    pd_autoclose int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 || fsync(fd) < 0 ? pd_fail_errno(err, errno, "cannot write %s", path) : 0;
}

int backup_finish(backup *self, const char *time, pd_error *err)
{
    self->time = pd_arena_strdup(&self->arena, time);
    if (describe(self, err) < 0 || sync_folder(self, BACKUP_DATABASES, err) < 0 ||
        sync_folder(self, BACKUP_PACKS, err) < 0)
        return -1;
    pd_autobuffer pd_buffer sums = {0};
    pd_autofree backup_file **files = backup_list(self, "");
    for (backup_file **file = files; *file; file++)
        pd_buffer_printf(&sums, "%s  %s\n", (*file)->digest, (*file)->name);
    pd_autofree char *path = backup_path(self, SUMS);
    return write_with_parents(path, &sums, 0600, err);
}

void backup_discard(const backup *self)
{
    pd_tree_remove(AT_FDCWD, self->keys_dir, NULL);
    pd_tree_remove(AT_FDCWD, self->dir, NULL);
}
