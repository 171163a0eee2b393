#include "services/template-builder/disk/inode.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

/* Two bits more than 32, with room for the sign. */
#define LATEST_TIME (INT64_C(1) << 33)

typedef union whole_inode {
    struct ext2_inode small;
    struct ext2_inode_large large;
    uint8_t bytes[FS_INODE_SIZE]; /* the rest holds extended attributes */
} whole_inode;

static errcode_t load(filesystem *fs, ext2_ino_t ino, whole_inode *inode)
{
    return ext2fs_read_inode_full(fs->ext, ino, &inode->small, sizeof *inode);
}

static errcode_t save(filesystem *fs, ext2_ino_t ino, whole_inode *inode)
{
    return ext2fs_write_inode_full(fs->ext, ino, &inode->small, sizeof *inode);
}

static void put_attributes(struct ext2_inode_large *inode, const inode_attributes *attributes)
{
    inode->i_mode = attributes->mode;
    inode->i_uid = attributes->uid;
    inode->i_gid = attributes->gid;
    ext2fs_set_i_uid_high(*inode, attributes->uid >> 16);
    ext2fs_set_i_gid_high(*inode, attributes->gid >> 16);

    int64_t seconds = PD_MIN(PD_MAX(attributes->modified.tv_sec, 0), LATEST_TIME);
    uint32_t epoch = (uint32_t)((seconds - (int32_t)seconds) >> 32);
    inode->i_atime = inode->i_ctime = inode->i_mtime = inode->i_crtime = (uint32_t)seconds;
    inode->i_atime_extra = inode->i_ctime_extra = inode->i_mtime_extra = inode->i_crtime_extra =
        (uint32_t)attributes->modified.tv_nsec << EXT4_EPOCH_BITS | epoch;
}

/* Linux keeps small numbers in an older form. */
static void put_device(struct ext2_inode *inode, uint32_t major, uint32_t minor)
{
    if (major < 256 && minor < 256)
        inode->i_block[0] = major << 8 | minor;
    else
        inode->i_block[1] = (minor & 0xff) | major << 8 | (minor & ~0xffU) << 12;
}

static errcode_t start_extents(filesystem *fs, ext2_ino_t ino, struct ext2_inode *inode)
{
    ext2_extent_handle_t extents = NULL;
    errcode_t code = ext2fs_extent_open2(fs->ext, ino, inode, &extents);
    ext2fs_extent_free(extents);
    return code;
}

int inode_create(filesystem *fs, const inode_attributes *attributes, ext2_ino_t *ino, pd_error *err)
{
    uint32_t mode = attributes->mode;
    if (fs->has_root) {
        *ino = fs->next_inode++;
        ext2fs_inode_alloc_stats2(fs->ext, *ino, +1, S_ISDIR(mode));
    } else {
        *ino = EXT2_ROOT_INO;
        fs->has_root = true;
    }
    whole_inode inode = {.bytes = {0}};
    inode.large.i_links_count = 1;
    inode.large.i_extra_isize = sizeof inode.large - EXT2_GOOD_OLD_INODE_SIZE;
    put_attributes(&inode.large, attributes);
    if (S_ISCHR(mode) || S_ISBLK(mode))
        put_device(&inode.small, attributes->major, attributes->minor);
    errcode_t code = S_ISREG(mode) || S_ISDIR(mode) ? start_extents(fs, *ino, &inode.small) : 0;
    return filesystem_check(fs, code ? code : save(fs, *ino, &inode), err);
}

int inode_set_attributes(filesystem *fs, ext2_ino_t ino, const inode_attributes *attributes,
                         pd_error *err)
{
    whole_inode inode;
    errcode_t code;
    if ((code = load(fs, ino, &inode)) || (code = ext2fs_free_ext_attr(fs->ext, ino, &inode.large)))
        return filesystem_check(fs, code, err);
    memset(inode.bytes + sizeof inode.large, 0, sizeof inode - sizeof inode.large);
    put_attributes(&inode.large, attributes);
    return filesystem_check(fs, save(fs, ino, &inode), err);
}

int inode_set_xattr(filesystem *fs, ext2_ino_t ino, const char *name, const void *value,
                    size_t size, pd_error *err)
{
    struct ext2_xattr_handle *handle;
    errcode_t code =
        size > FS_BLOCK_SIZE ? EXT2_ET_EA_NO_SPACE : ext2fs_xattrs_open(fs->ext, ino, &handle);
    if (code)
        return filesystem_check(fs, code, err);
    if (!(code = ext2fs_xattrs_read(handle)))
        code = ext2fs_xattr_set(handle, name, size ? value : "", size);
    ext2fs_xattrs_close(&handle);
    /* The latter is its word for an ACL that is cut short. */
    if (code == EINVAL || code == ENOMEM)
        return image_invalid(err, "its attribute %s is malformed", name);
    return filesystem_check(fs, code, err);
}

int inode_link(filesystem *fs, ext2_ino_t ino, pd_error *err)
{
    whole_inode inode;
    if (filesystem_check(fs, load(fs, ino, &inode), err) < 0)
        return -1;
    if (inode.small.i_links_count++ == EXT2_LINK_MAX)
        return image_too_large(err, "a file has more than %d hard links", EXT2_LINK_MAX);
    return filesystem_check(fs, save(fs, ino, &inode), err);
}

int inode_unlink(filesystem *fs, ext2_ino_t ino, pd_error *err)
{
    whole_inode inode;
    if (filesystem_check(fs, load(fs, ino, &inode), err) < 0)
        return -1;
    bool is_directory = S_ISDIR(inode.small.i_mode);
    if (!is_directory && --inode.small.i_links_count > 0)
        return filesystem_check(fs, save(fs, ino, &inode), err);

    errcode_t code = ext2fs_free_ext_attr(fs->ext, ino, &inode.large);
    if (!code && inode.small.i_flags & EXT4_EXTENTS_FL)
        code = ext2fs_punch(fs->ext, ino, &inode.small, NULL, 0, ~(blk64_t)0);
    ext2fs_inode_alloc_stats2(fs->ext, ino, -1, is_directory);
    return filesystem_check(fs, code ? code : save(fs, ino, &(whole_inode){.bytes = {0}}), err);
}

/* An inode whose blocks are being written. */
typedef struct mapping {
    filesystem *fs;
    ext2_ino_t ino;
    whole_inode inode;
    ext2_extent_handle_t extents;
} mapping;

static void mapping_done(mapping *self)
{
    ext2fs_extent_free(self->extents);
}

static errcode_t mapping_open(mapping *self, filesystem *fs, ext2_ino_t ino)
{
    *self = (mapping){fs, ino};
    errcode_t code = load(fs, ino, &self->inode);
    return code ? code : ext2fs_extent_open2(fs->ext, ino, &self->inode.small, &self->extents);
}

static errcode_t mapping_add(mapping *self, blk64_t index, blk64_t *block)
{
    errcode_t code;
    if ((code = filesystem_take_block(self->fs, block)) ||
        (code = ext2fs_iblk_add_blocks(self->fs->ext, &self->inode.small, 1)))
        return code;
    return ext2fs_extent_set_bmap(self->extents, index, *block, 0);
}

static errcode_t mapping_close(mapping *self, uint64_t size)
{
    errcode_t code = ext2fs_inode_size_set(self->fs->ext, &self->inode.small, (ext2_off64_t)size);
    return code ? code : save(self->fs, self->ino, &self->inode);
}

/* Writes a block unless it is all zeros, and leaves zeros in `data`. */
static errcode_t put_block(mapping *self, blk64_t index, uint8_t data[FS_BLOCK_SIZE])
{
    if (data[0] == 0 && memcmp(data, data + 1, FS_BLOCK_SIZE - 1) == 0)
        return 0;
    blk64_t block;
    errcode_t code = mapping_add(self, index, &block);
    if (!code)
        code = io_channel_write_blk64(self->fs->ext->io, block, 1, data);
    memset(data, 0, FS_BLOCK_SIZE);
    return code;
}

int inode_write_contents(filesystem *fs, ext2_ino_t ino, uint64_t size, inode_source *source,
                         void *user, pd_error *err)
{
    pd_cleanup(mapping_done) mapping file;
    errcode_t code = mapping_open(&file, fs, ino);
    uint8_t block[FS_BLOCK_SIZE] = {0};
    uint64_t index = 0, reached = 0, offset;
    const void *data;
    size_t length;
    int more = 0;
    while (!code && (more = source(user, &offset, &data, &length, err)) > 0) {
        if (offset < reached || offset > size || length > size - offset)
            return image_invalid(err, "the map of its holes is wrong");
        for (reached = offset; !code && reached < offset + length;) {
            if (reached / FS_BLOCK_SIZE != index)
                code = put_block(&file, index, block);
            index = reached / FS_BLOCK_SIZE;
            size_t at = reached % FS_BLOCK_SIZE;
            size_t part = PD_MIN(FS_BLOCK_SIZE - at, offset + length - reached);
            memcpy(block + at, (const uint8_t *)data + (reached - offset), part);
            reached += part;
        }
    }
    if (more < 0)
        return -1;
    if (!code && !(code = put_block(&file, index, block)))
        code = mapping_close(&file, size);
    return filesystem_check(fs, code, err);
}

int inode_write_target(filesystem *fs, ext2_ino_t ino, const char *target, pd_error *err)
{
    size_t length = strlen(target);
    pd_cleanup(mapping_done) mapping link = {fs, ino};
    errcode_t code;
    if (length < sizeof link.inode.small.i_block) {
        if (!(code = load(fs, ino, &link.inode)))
            memcpy(link.inode.small.i_block, target, length + 1);
    } else if (!(code = mapping_open(&link, fs, ino))) {
        uint8_t block[FS_BLOCK_SIZE] = {0};
        memcpy(block, target, length + 1);
        code = put_block(&link, 0, block);
    }
    return filesystem_check(fs, code ? code : mapping_close(&link, length), err);
}

int inode_read_target(filesystem *fs, ext2_ino_t ino, char target[FS_BLOCK_SIZE], pd_error *err)
{
    whole_inode inode;
    blk64_t block;
    errcode_t code = load(fs, ino, &inode);
    if (!code && ext2fs_is_fast_symlink(&inode.small))
        memcpy(target, inode.small.i_block, sizeof inode.small.i_block);
    else if (!code && !(code = ext2fs_bmap2(fs->ext, ino, &inode.small, NULL, 0, 0, NULL, &block)))
        code = io_channel_read_blk64(fs->ext->io, block, 1, target);
    return filesystem_check(fs, code, err);
}

static int entry_type(uint32_t type)
{
    static const uint8_t types[] = {
        [S_IFREG >> 12] = EXT2_FT_REG_FILE, [S_IFDIR >> 12] = EXT2_FT_DIR,
        [S_IFCHR >> 12] = EXT2_FT_CHRDEV,   [S_IFBLK >> 12] = EXT2_FT_BLKDEV,
        [S_IFIFO >> 12] = EXT2_FT_FIFO,     [S_IFLNK >> 12] = EXT2_FT_SYMLINK,
    };
    return types[type >> 12];
}

/* Returns how many entries fitted. */
static size_t pack_entries(ext2_filsys ext, const inode_entry *entries, size_t count, char *block)
{
    const size_t room = FS_BLOCK_SIZE - sizeof(struct ext2_dir_entry_tail);
    struct ext2_dir_entry *last = (void *)block;
    size_t used = 0, packed = 0;
    for (; packed < count; packed++) {
        size_t length = strlen(entries[packed].name);
        if (used + EXT2_DIR_REC_LEN(length) > room)
            break;
        last = (void *)(block + used);
        last->inode = entries[packed].ino;
        last->rec_len = EXT2_DIR_REC_LEN(length);
        ext2fs_dirent_set_name_len(last, (int)length);
        ext2fs_dirent_set_file_type(last, entry_type(entries[packed].type));
        memcpy(last->name, entries[packed].name, length);
        used += last->rec_len;
    }
    last->rec_len += room - used;
    ext2fs_initialize_dirent_tail(ext, EXT2_DIRENT_TAIL(block, FS_BLOCK_SIZE));
    return packed;
}

static uint16_t count_links(const inode_entry *entries, size_t count)
{
    size_t links = 0;
    for (size_t i = 0; i < count; i++)
        links += entries[i].type == S_IFDIR;
    return links > EXT2_LINK_MAX ? 1 : (uint16_t)links; /* 1 stands for "too many" */
}

int inode_write_directory(filesystem *fs, ext2_ino_t ino, const inode_entry *entries, size_t count,
                          pd_error *err)
{
    pd_cleanup(mapping_done) mapping directory;
    errcode_t code = mapping_open(&directory, fs, ino);
    struct ext2_inode *inode = &directory.inode.small;
    blk64_t had = EXT2_I_SIZE(inode) / FS_BLOCK_SIZE, index = 0;
    for (size_t done = 0; !code && (done < count || index < had); index++) {
        _Alignas(struct ext2_dir_entry) char data[FS_BLOCK_SIZE + sizeof(struct ext2_dir_entry)] = {
            0};
        done += pack_entries(fs->ext, entries + done, count - done, data);
        blk64_t block;
        code = index < had ? ext2fs_bmap2(fs->ext, ino, inode, NULL, 0, index, NULL, &block)
                           : mapping_add(&directory, index, &block);
        if (!code)
            code = ext2fs_write_dir_block4(fs->ext, block, data, 0, ino);
    }
    inode->i_links_count = count_links(entries, count);
    return filesystem_check(fs, code ? code : mapping_close(&directory, index * FS_BLOCK_SIZE),
                            err);
}
