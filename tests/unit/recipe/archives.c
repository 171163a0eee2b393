#include "tests/unit/recipe/archives.h"

#include <archive.h>
#include <archive_entry.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/unit.h"

static la_ssize_t collect(struct archive *tar, void *bytes, const void *data, size_t length)
{
    (void)tar;
    pd_buffer_append(bytes, data, length);
    return (la_ssize_t)length;
}

static void add_member(struct archive *tar, const struct member *member)
{
    struct archive_entry *entry = archive_entry_new();
    size_t size = member->size || !member->data ? (size_t)member->size : strlen(member->data);
    archive_entry_copy_pathname(entry, member->path);
    archive_entry_set_mode(entry, member->mode ? member->mode : S_IFREG | 0644);
    archive_entry_set_uid(entry, member->owner);
    archive_entry_set_gid(entry, member->owner);
    archive_entry_set_mtime(entry, member->time, 0);
    archive_entry_set_size(entry, (int64_t)size);
    if (S_ISLNK(member->mode))
        archive_entry_copy_symlink(entry, member->link);
    else if (member->link)
        archive_entry_copy_hardlink(entry, member->link);
    assert_true(archive_write_header(tar, entry) >= ARCHIVE_WARN);
    if (member->data)
        assert_int_equal(archive_write_data(tar, member->data, size), size);
    archive_entry_free(entry);
}

pd_buffer archive_of(const struct member *members, const char *filter)
{
    pd_buffer bytes = {0};
    struct archive *tar = archive_write_new();
    archive_write_set_format_pax_restricted(tar);
    if (filter)
        assert_int_equal(archive_write_add_filter_by_name(tar, filter), ARCHIVE_OK);
    archive_write_set_bytes_in_last_block(tar, 1);
    assert_int_equal(archive_write_open(tar, &bytes, NULL, collect, NULL), ARCHIVE_OK);
    for (; members->path; members++)
        add_member(tar, members);
    archive_write_free(tar);
    return bytes;
}

int descriptor_of(const pd_buffer *bytes)
{
    int fd = memfd_create("archive", MFD_CLOEXEC);
    assert_int_equal(pwrite(fd, bytes->data, bytes->length, 0), bytes->length);
    return fd;
}
