#include "services/template-builder/disk/filesystem.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/base/text.h"

enum {
    BLOCKS_PER_GROUP = 8 * FS_BLOCK_SIZE,
    /* One for each 8 KiB, or an image of small files would need a disk many times its size. */
    INODES_PER_GROUP = BLOCKS_PER_GROUP / 2,
    MAX_GROUPS = 2048,
    LOG_GROUPS_PER_FLEX = 4,
    JOURNAL_BLOCKS = 64 * PD_MIB / FS_BLOCK_SIZE,
    /* For a guest to boot and to grow the file system in. */
    SPARE_BLOCKS = 32 * PD_MIB / FS_BLOCK_SIZE,
    SPARE_INODES = 1024,
    RESERVED_PERCENT = 1,
    /* libext2fs takes 0 for "ask the clock". */
    FIXED_TIME = 1000000000,
};

static const uint8_t fixed_uuid[16] = {0x9b, 0x1c, 0x5e, 0x07, 0x42, 0xd3, 0x4a, 0x68,
                                       0xb5, 0x7f, 0x21, 0xc6, 0x8e, 0x30, 0xfa, 0x94};

int filesystem_check(const filesystem *fs, errcode_t code, pd_error *err)
{
    switch (code) {
    case 0:
        return 0;
    case EXT2_ET_BLOCK_ALLOC_FAIL:
        return image_over_size(fs->max_bytes, err);
    case EXT2_ET_EA_NO_SPACE:
        return image_too_large(err, "its extended attributes take more than 4 KiB");
    case ENOSPC:
    case EDQUOT:
    case EXT2_ET_SHORT_WRITE:
        return pd_fail(err, PD_RESOURCE_EXHAUSTED, "the builder's images.scratch_dir is full");
    default:
        return pd_fail(err, PD_INTERNAL, "cannot write the disk: %s", error_message(code));
    }
}

static errcode_t next_block(ext2_filsys ext, blk64_t goal, blk64_t *block)
{
    (void)goal;
    filesystem *fs = ext->priv_data;
    if (++fs->blocks_given > fs->max_bytes / FS_BLOCK_SIZE)
        return EXT2_ET_BLOCK_ALLOC_FAIL;
    errcode_t code = ext2fs_new_block2(ext, fs->next_block, ext->block_map, block);
    if (!code)
        fs->next_block = *block + 1;
    return code;
}

errcode_t filesystem_take_block(filesystem *fs, blk64_t *block)
{
    errcode_t code = next_block(fs->ext, 0, block);
    if (!code)
        ext2fs_block_alloc_stats2(fs->ext, *block, +1);
    return code;
}

/* The stock templates' features. With meta_bg, growing needs no reserved blocks. */
static errcode_t initialize(filesystem *fs)
{
    struct ext2_super_block wanted = {
        .s_rev_level = EXT2_DYNAMIC_REV,
        .s_log_block_size = 2,
        .s_blocks_count = MAX_GROUPS * BLOCKS_PER_GROUP,
        .s_inodes_count = MAX_GROUPS * INODES_PER_GROUP,
        .s_inode_size = FS_INODE_SIZE,
        .s_desc_size = EXT2_MIN_DESC_SIZE_64BIT,
        .s_log_groups_per_flex = LOG_GROUPS_PER_FLEX,
        .s_default_mount_opts = EXT2_DEFM_XATTR_USER | EXT2_DEFM_ACL,
        .s_feature_compat = EXT2_FEATURE_COMPAT_EXT_ATTR | EXT2_FEATURE_COMPAT_DIR_INDEX,
        .s_feature_incompat = EXT2_FEATURE_INCOMPAT_FILETYPE | EXT2_FEATURE_INCOMPAT_META_BG |
                              EXT3_FEATURE_INCOMPAT_EXTENTS | EXT4_FEATURE_INCOMPAT_64BIT |
                              EXT4_FEATURE_INCOMPAT_FLEX_BG,
        .s_feature_ro_compat =
            EXT2_FEATURE_RO_COMPAT_SPARSE_SUPER | EXT2_FEATURE_RO_COMPAT_LARGE_FILE |
            EXT4_FEATURE_RO_COMPAT_HUGE_FILE | EXT4_FEATURE_RO_COMPAT_DIR_NLINK |
            EXT4_FEATURE_RO_COMPAT_EXTRA_ISIZE | EXT4_FEATURE_RO_COMPAT_METADATA_CSUM,
    };
    if (ftruncate(fs->fd, (off_t)wanted.s_blocks_count * FS_BLOCK_SIZE) < 0)
        return errno;
    /* libext2fs closes the descriptor that it is given. */
    int copy = dup(fs->fd);
    if (copy < 0)
        return errno;
    char name[16];
    pd_text_format(name, sizeof name, "%d", copy);
    return ext2fs_initialize(name, EXT2_FLAG_64BITS, &wanted, unixfd_io_manager, &fs->ext);
}

static void set_identity(ext2_filsys ext)
{
    struct ext2_super_block *super = ext->super;
    ext->now = FIXED_TIME;
    super->s_mkfs_time = super->s_lastcheck = FIXED_TIME;
    super->s_max_mnt_count = -1;
    super->s_checkinterval = 0;
    super->s_checksum_type = EXT2_CRC32C_CHKSUM;
    super->s_def_hash_version = EXT2_HASH_HALF_MD4;
    super->s_flags = EXT2_FLAGS_SIGNED_HASH;
    memcpy(super->s_uuid, fixed_uuid, sizeof super->s_uuid);
    memcpy(super->s_hash_seed, fixed_uuid, sizeof super->s_hash_seed);
    memcpy(super->s_volume_name, "paddock", strlen("paddock"));
    ext2fs_init_csum_seed(ext);
}

static errcode_t reserve_inodes(ext2_filsys ext)
{
    errcode_t code = 0;
    for (ext2_ino_t ino = 1; !code && ino < EXT2_FIRST_INODE(ext->super); ino++) {
        ext2fs_inode_alloc_stats2(ext, ino, +1, ino == EXT2_ROOT_INO);
        code = ext2fs_write_inode(ext, ino, &(struct ext2_inode){0});
    }
    return code;
}

static errcode_t format(filesystem *fs)
{
    errcode_t code = initialize(fs);
    if (code)
        return code;
    ext2_filsys ext = fs->ext;
    pd_assert(ext);
    set_identity(ext);
    struct ext2fs_journal_params journal = {JOURNAL_BLOCKS};
    if ((code = ext2fs_allocate_tables(ext)) || (code = reserve_inodes(ext)) ||
        (code = ext2fs_add_journal_inode3(ext, &journal, 0,
                                          EXT2_MKJOURNAL_LAZYINIT | EXT2_MKJOURNAL_NO_MNT_CHECK)))
        return code;
    fs->next_inode = EXT2_FIRST_INODE(ext->super);
    ext->priv_data = fs;
    ext2fs_set_alloc_block_callback(ext, next_block, NULL);
    return 0;
}

filesystem *filesystem_new(int fd, uint64_t max_bytes, pd_error *err)
{
    pd_assert(max_bytes <= DISK_MAX_SIZE_MIB * PD_MIB);
    pd_auto(filesystem) filesystem *fs = pd_new(filesystem);
    *fs = (filesystem){.fd = fd, .max_bytes = max_bytes};
    return filesystem_check(fs, format(fs), err) < 0 ? NULL : pd_take(fs);
}

void filesystem_free(filesystem *fs)
{
    if (fs->ext)
        ext2fs_free(fs->ext);
    free(fs);
}

/* A group's tables lie in the first group of its flex group, which may be staying. */
static void release_tables(ext2_filsys ext, dgrp_t group)
{
    ext2fs_block_alloc_stats2(ext, ext2fs_block_bitmap_loc(ext, group), -1);
    ext2fs_block_alloc_stats2(ext, ext2fs_inode_bitmap_loc(ext, group), -1);
    ext2fs_block_alloc_stats_range(ext, ext2fs_inode_table_loc(ext, group),
                                   ext->inode_blocks_per_group, -1);
}

static void cut_down(ext2_filsys ext, dgrp_t groups)
{
    for (dgrp_t group = groups; group < ext->group_desc_count; group++) {
        release_tables(ext, group);
        memset(ext2fs_group_desc(ext, ext->group_desc, group), 0, EXT2_DESC_SIZE(ext->super));
    }
    struct ext2_super_block *super = ext->super;
    ext->group_desc_count = groups;
    ext->desc_blocks = ext2fs_div_ceil(groups, EXT2_DESC_PER_BLOCK(super));
    ext2fs_blocks_count_set(super, (blk64_t)groups * BLOCKS_PER_GROUP);
    ext2fs_r_blocks_count_set(super, ext2fs_blocks_count(super) * RESERVED_PERCENT / 100);
    super->s_inodes_count = groups * INODES_PER_GROUP;

    ext2fs_free_blocks_count_set(super, 0);
    super->s_free_inodes_count = 0;
    for (dgrp_t group = 0; group < groups; group++) {
        ext2fs_free_blocks_count_add(super, ext2fs_bg_free_blocks_count(ext, group));
        super->s_free_inodes_count += ext2fs_bg_free_inodes_count(ext, group);
        ext2fs_bg_flags_set(ext, group, EXT2_BG_INODE_ZEROED);
    }
    ext2fs_bg_flags_clear(ext, groups - 1, EXT2_BG_BLOCK_UNINIT);
}

/* What a later layer deleted must not linger in the disk. */
static errcode_t erase_free_blocks(const filesystem *fs)
{
    ext2fs_block_bitmap map = fs->ext->block_map;
    blk64_t first, end = 0, last = ext2fs_blocks_count(fs->ext->super) - 1;
    while (end <= last && ext2fs_find_first_zero_block_bitmap2(map, end, last, &first) == 0) {
        if (ext2fs_find_first_set_block_bitmap2(map, first, last, &end) != 0)
            end = last + 1;
        if (fallocate(fs->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                      (off_t)first * FS_BLOCK_SIZE, (off_t)(end - first) * FS_BLOCK_SIZE) < 0)
            return errno;
    }
    return 0;
}

int filesystem_finish(filesystem *fs, pd_error *err)
{
    ext2_filsys ext = fs->ext;
    dgrp_t groups = PD_MAX((fs->next_block + SPARE_BLOCKS) / BLOCKS_PER_GROUP,
                           (fs->next_inode + SPARE_INODES) / INODES_PER_GROUP) +
                    1;
    pd_assert(groups <= MAX_GROUPS);
    cut_down(ext, groups);
    ext2fs_mark_super_dirty(ext);
    errcode_t code;
    if ((code = ext2fs_set_gdt_csum(ext)) || (code = ext2fs_flush2(ext, EXT2_FLAG_FLUSH_NO_SYNC)) ||
        (code = io_channel_set_options(ext->io, "cache=off")) || (code = erase_free_blocks(fs)))
        return filesystem_check(fs, code, err);
    if (ftruncate(fs->fd, (off_t)ext2fs_blocks_count(ext->super) * FS_BLOCK_SIZE) < 0)
        return filesystem_check(fs, errno, err);
    return 0;
}
