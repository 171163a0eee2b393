#include "services/template-builder/context/unpack.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/text.h"
#include "services/template-builder/context/decompress.h"

enum {
    BLOCK_SIZE = 65536,
    /* libarchive keeps all of a sparse file's map in memory, however long it is. */
    MAX_HEADER_MIB = 4,
};

typedef struct archive archive;
typedef struct archive_entry archive_entry;
PD_DEFINE_CLEANUP(archive, archive_free)

struct input {
    const struct unpacking *how;
    int fd;
    const tree *outer; /* in place of `fd` */
    const struct content *content;
    uint64_t offset;

    decompressor *decompressor;
    size_t header_bytes; /* read since the last of a file's contents */
    size_t headers;      /* that were read */
    pd_error damage;
    pd_error failure; /* of reading, as against what was read */
    uint8_t packed[BLOCK_SIZE];
    uint8_t plain[BLOCK_SIZE];
};

static int check_wanted(struct input *input)
{
    if (input->how->interrupted && *input->how->interrupted)
        return pd_fail(&input->failure, PD_UNAVAILABLE, "the build was interrupted");
    return 0;
}

static ssize_t read_packed(void *user, const void **data, pd_error *err)
{
    struct input *input = user;
    *data = input->packed;
    if (!input->outer) {
        ssize_t count = TEMP_FAILURE_RETRY(read(input->fd, input->packed, BLOCK_SIZE));
        return count < 0 ? pd_fail_errno(err, errno, "cannot read it") : count;
    }
    size_t size = PD_MIN(input->content->size - input->offset, BLOCK_SIZE);
    if (tree_read(input->outer, input->content, input->offset, input->packed, size, err) < 0)
        return -1;
    input->offset += size;
    return (ssize_t)size;
}

static la_ssize_t read_plain(archive *tar, void *user, const void **data)
{
    (void)tar;
    struct input *input = user;
    if (check_wanted(input) < 0)
        return -1;
    pd_error cause;
    ssize_t count = decompressor_read(input->decompressor, data, &cause);
    if (count < 0)
        return pd_fail_with(cause.code == PD_INVALID_ARGUMENT ? &input->damage : &input->failure,
                            &cause);
    if ((input->header_bytes += (size_t)count) > MAX_HEADER_MIB * PD_MIB)
        return pd_fail(&input->failure, PD_RESOURCE_EXHAUSTED, "an entry's headers exceed %d MiB",
                       MAX_HEADER_MIB);
    return count;
}

static int fail_archive(const struct input *input, archive *tar, pd_error *err)
{
    if (input->failure.code != PD_OK)
        return pd_fail_with(err, &input->failure);
    const char *cause = input->damage.code ? input->damage.message : archive_error_string(tar);
    return pd_fail(err, PD_INVALID_ARGUMENT, "it is %s: %s",
                   input->headers ? "damaged or cut short" : "no tar archive",
                   cause ? cause : "it cannot be read");
}

static int add_header(tree *into, archive_entry *header, pd_error *err)
{
    const char *hard_link = archive_entry_hardlink(header);
    uint32_t type = hard_link ? S_IFREG : archive_entry_filetype(header);
    struct entry entry = {
        .path = archive_entry_pathname(header),
        .mode = type | (archive_entry_perm(header) & ALLPERMS),
        .uid = (uint32_t)archive_entry_uid(header),
        .gid = (uint32_t)archive_entry_gid(header),
        .modify_seconds = archive_entry_mtime(header),
        .device = archive_entry_rdev(header),
        .link = S_ISLNK(type) ? archive_entry_symlink(header) : hard_link,
    };
    if (pd_text_empty(entry.path))
        return pd_fail(err, PD_INVALID_ARGUMENT, "it has an entry without a name");
    if (tree_check_room(into, (uint64_t)archive_entry_size(header), err) < 0 ||
        tree_add(into, &entry, err) < 0)
        return -1;
    const char *name;
    const void *value;
    size_t size;
    archive_entry_xattr_reset(header);
    while (archive_entry_xattr_next(header, &name, &value, &size) == ARCHIVE_OK)
        if (tree_add_attribute(into, name, value, size, err) < 0)
            return -1;
    return 0;
}

static int add_contents(struct input *input, archive *tar, tree *into, pd_error *err)
{
    for (la_ssize_t count; (count = archive_read_data(tar, input->plain, BLOCK_SIZE)) != 0;) {
        if (count < 0 || check_wanted(input) < 0)
            return fail_archive(input, tar, err);
        input->header_bytes = 0;
        if (tree_add_data(into, input->plain, (size_t)count, err) < 0)
            return -1;
    }
    return 0;
}

static int add_all(struct input *input, tree *into, pd_error *err)
{
    pd_auto(decompressor) decompressor *plain = decompressor_new(read_packed, input);
    input->decompressor = plain;
    pd_auto(archive) archive *tar = archive_read_new();
    archive_read_support_format_tar(tar);
    if (archive_read_open(tar, input, NULL, read_plain, NULL) != ARCHIVE_OK)
        return fail_archive(input, tar, err);
    archive_entry *header;
    for (int result; (result = archive_read_next_header(tar, &header)) != ARCHIVE_EOF;) {
        /* It warns of a name that this locale cannot spell, and gives its bytes. */
        if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
            return fail_archive(input, tar, err);
        input->headers++;
        input->header_bytes = 0;
        if (add_header(into, header, err) < 0 ||
            (!archive_entry_hardlink(header) && add_contents(input, tar, into, err) < 0))
            return -1;
    }
    if (input->failure.code != PD_OK || input->damage.code != PD_OK)
        return fail_archive(input, tar, err);
    tree_seal(into);
    return 0;
}

tree *unpack_descriptor(const struct unpacking *how, int fd, pd_error *err)
{
    pd_autofree struct input *input = pd_new(struct input);
    input->how = how;
    input->fd = fd;
    pd_auto(tree) tree *whole = tree_new(how->scratch, err);
    return whole && add_all(input, whole, err) == 0 ? pd_take(whole) : NULL;
}

int unpack_content(const struct unpacking *how, const tree *outer, const struct content *content,
                   tree **inner, pd_error *err)
{
    pd_autofree struct input *input = pd_new(struct input);
    input->how = how;
    input->outer = outer;
    input->content = content;
    *inner = NULL;
    pd_auto(tree) tree *whole = tree_new(how->scratch, err);
    if (!whole)
        return -1;
    int result = add_all(input, whole, err);
    if (input->headers == 0 && input->failure.code == PD_OK)
        return 0;
    *inner = result == 0 ? pd_take(whole) : NULL;
    return result;
}
