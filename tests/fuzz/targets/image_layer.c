/* Layers, with "%%" between them, laid on a disk in memory. No name may lead out of the image, and
 * a disk that is finished must open as a sound file system. */
#include <ext2fs/ext2fs.h>

#include "services/template-builder/disk/disk.h"
#include "services/template-builder/disk/tar.h"
#include "tests/fuzz/support/fuzz.h"

enum { MAX_LAYERS = 3 };
static const disk_limits limits = {4 * PD_MIB, 400};

/* A fuzzer could not keep a layer's digest right, so the layer is first read for that. */
static bool measure(file_span layer, digest *whole)
{
    uint64_t unpacked = 0;
    pd_error err = {0};
    pd_auto(tar_reader) tar_reader *reader = tar_open(layer, &unpacked, limits.bytes, &err);
    struct archive_entry *entry;
    int more = reader ? 1 : -1;
    while (more > 0 && (more = tar_next(reader, &entry, &err)) > 0) {
        char clean[DISK_MAX_PATH + 1];
        if (tar_clean_path(archive_entry_pathname(entry), clean, NULL) == 0)
            require(!*clean || (*clean != '/' && fuzz_is_clean_path(clean)));
    }
    return (more == 0 && tar_finish(reader, whole, &err) == 0) || fuzz_refused(&err);
}

static void require_sound(int fd, pd_arena *arena)
{
    ext2_filsys system;
    ext2_ino_t workdir;
    require(ext2fs_open(fuzz_path(fd, arena), EXT2_FLAG_64BITS, 0, 0, unix_io_manager, &system) ==
            0);
    require(ext2fs_check_desc(system) == 0 && ext2fs_read_bitmaps(system) == 0);
    require(ext2fs_lookup(system, EXT2_ROOT_INO, "work", 4, NULL, &workdir) == 0);
    require(ext2fs_test_inode_bitmap2(system->inode_map, workdir));
    ext2fs_close_free(&system);
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    pd_autoclose int fd = fuzz_file((fuzz_bytes){0});
    pd_auto(disk) disk *made = NULL;
    pd_error err = {0};
    for (int i = 0; i < MAX_LAYERS && input.length > 0; i++) {
        fuzz_bytes bytes = fuzz_part(&input);
        pd_autoclose int file = fuzz_file(bytes);
        const file_span layer = {file, 0, bytes.length};
        digest whole;
        if (!measure(layer, &whole))
            return false;
        if (!made)
            made = disk_new(fd, limits, NULL);
        require(made);
        if (disk_apply(made, layer, &whole, &err) < 0)
            return fuzz_refused(&err);
    }
    if (!made || !(disk_finish(made, "/work", &err) == 0 || fuzz_refused(&err)))
        return false;
    require_sound(fd, arena);
    return true;
}

FUZZ_PART("image_layer", fuzz_one)
