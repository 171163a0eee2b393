#include "tests/fuzz/support/tar.h"

#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>

static void add_entry(struct archive *tar, fuzz_bytes part, pd_arena *arena)
{
    uint8_t kind = fuzz_byte(&part);
    fuzz_byte(&part);
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, fuzz_line(&part, arena));
    archive_entry_set_perm(entry, 04755);
    archive_entry_set_filetype(entry, kind == 'd'   ? AE_IFDIR
                                      : kind == 'p' ? AE_IFIFO
                                      : kind == 'l' ? AE_IFLNK
                                                    : AE_IFREG);
    if (kind == 'l')
        archive_entry_set_symlink(entry, fuzz_text(part, arena));
    if (kind == 'h')
        archive_entry_set_hardlink(entry, fuzz_text(part, arena));
    archive_entry_set_size(entry, kind == 'f' ? (la_int64_t)part.length : 0);
    if (archive_write_header(tar, entry) >= ARCHIVE_WARN && kind == 'f' && part.length > 0)
        archive_write_data(tar, part.data, part.length);
    archive_entry_free(entry);
}

int fuzz_tar(fuzz_bytes input, pd_arena *arena)
{
    int fd = fuzz_file((fuzz_bytes){0});
    struct archive *tar = archive_write_new();
    archive_write_set_format_gnutar(tar);
    require(archive_write_open_fd(tar, fd) == ARCHIVE_OK);
    while (input.length > 0)
        add_entry(tar, fuzz_part(&input), arena);
    archive_write_free(tar);
    require(lseek(fd, 0, SEEK_SET) == 0);
    return fd;
}
