#include "services/guest-agent/volume/files.h"

#include <fcntl.h>
#include <stdlib.h>

static struct open_file *file_at(pd_list *node)
{
    return PD_CONTAINER(node, struct open_file, link);
}

void files_init(struct files *files)
{
    pd_list_init(&files->open);
}

void files_done(struct files *files)
{
    for (pd_list *node; (node = pd_list_shift(&files->open));)
        free(file_at(node));
}

static struct file_version *version_of(struct files *files, uint64_t inode)
{
    struct file_version *known = &files->versions[inode % FILES_REMEMBERED];
    if (known->inode != inode)
        *known = (struct file_version){inode};
    return known;
}

void files_saw(struct files *files, uint64_t inode, uint64_t version)
{
    version_of(files, inode)->latest = version;
}

/* A file is looked up just before it is opened, so its latest version is known. Its time would not
 * do, since whoever changes a file can set that back. */
static uint32_t choose_caching(struct files *files, uint64_t inode, uint32_t flags)
{
    /* Each write(2) then arrives whole, and pages that nobody will read take no memory. */
    uint32_t direct = (flags & O_ACCMODE) == O_WRONLY ? FOPEN_DIRECT_IO : 0;
    uint32_t quiet = (flags & O_ACCMODE) == O_RDONLY ? FOPEN_NOFLUSH : 0;
    struct file_version *known = version_of(files, inode);
    bool current = known->cached != 0 && known->cached == known->latest;
    known->cached = known->latest;
    return direct | quiet | (current ? FOPEN_KEEP_CACHE : 0);
}

struct fuse_open_out files_open(struct files *files, uint64_t inode, uint32_t flags, bool directory)
{
    struct open_file *file = pd_new(struct open_file);
    *file = (struct open_file){
        .inode = inode, .directory = directory, .mappable = (flags & O_ACCMODE) == O_RDWR};
    pd_list_append(&files->open, &file->link);
    files->regular_count += !directory;
    return (struct fuse_open_out){
        .fh = (uintptr_t)file, .open_flags = directory ? 0 : choose_caching(files, inode, flags)};
}

struct open_file *files_find(uint64_t fh)
{
    return (struct open_file *)(uintptr_t)fh; // NOLINT(performance-no-int-to-ptr)
}

bool files_keep(struct files *files, uint64_t inode)
{
    bool open = false;
    PD_LIST_EACH (node, &files->open)
        if (file_at(node)->inode == inode)
            open = file_at(node)->kept = true;
    return open;
}

bool files_close(struct files *files, struct open_file *file)
{
    pd_list_remove(&file->link);
    files->regular_count -= !file->directory;
    bool unused = file->kept && !files_keep(files, file->inode);
    free(file);
    return unused;
}

void files_fail(struct files *files, uint64_t inode, int error)
{
    version_of(files, inode)->cached = 0;
    PD_LIST_EACH (node, &files->open)
        if (file_at(node)->inode == inode)
            file_at(node)->error = error;
}

bool files_any_mappable(const struct files *files)
{
    PD_LIST_EACH (node, &files->open)
        if (file_at(node)->mappable)
            return true;
    return false;
}

void files_list(const struct files *files, pd_buffer *inodes)
{
    PD_LIST_EACH (node, &files->open)
        pd_buffer_append(inodes, &file_at(node)->inode, sizeof(uint64_t));
}
