#include "common/spool/shelf.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/random.h"
#include "common/base/text.h"

/* It has the format's version. A batch's file is its pieces, each after its length in 4 bytes. */
#define FOLDER_PREFIX "spool1-"
#define MAX_BATCH_FILE (8 * PD_MIB)

struct pd_shelf {
    int parent;
    int folder;
    char name[sizeof FOLDER_PREFIX + PD_ID_SIZE];
    char *last_id;
    int last;
};

static int open_folder(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* The parent's lock keeps others from inheriting a folder before its maker has locked it. */
static int make_folder(pd_shelf *self, pd_error *err)
{
    char id[PD_ID_SIZE];
    pd_random_id(id);
    pd_text_format(self->name, sizeof self->name, FOLDER_PREFIX "%s", id);
    pd_autoclose int turn = open_folder(self->parent, ".");
    if (turn < 0 || flock(turn, LOCK_EX) < 0 || mkdirat(self->parent, self->name, 0700) < 0 ||
        (self->folder = open_folder(self->parent, self->name)) < 0 ||
        flock(self->folder, LOCK_EX | LOCK_NB) < 0)
        return pd_fail_errno(err, errno, "cannot make a folder in it");
    return 0;
}

pd_shelf *pd_shelf_open(int parent, pd_error *err)
{
    pd_shelf *self = pd_new(pd_shelf);
    *self = (pd_shelf){.parent = open_folder(parent, "."), .folder = -1, .last = -1};
    if (make_folder(self, err) == 0)
        return self;
    pd_shelf_close(self);
    return NULL;
}

void pd_shelf_close(pd_shelf *shelf)
{
    if (!shelf)
        return;
    unlinkat(shelf->parent, shelf->name, AT_REMOVEDIR);
    pd_close(&shelf->last);
    pd_close(&shelf->folder);
    pd_close(&shelf->parent);
    free(shelf->last_id);
    free(shelf);
}

int pd_shelf_add(pd_shelf *shelf, const char *id, const pd_buffer *piece, pd_error *err)
{
    if (!pd_text_equal(id, shelf->last_id)) {
        pd_close(&shelf->last);
        free(shelf->last_id);
        shelf->last_id = pd_strdup(id);
        shelf->last = openat(shelf->folder, id, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (shelf->last < 0)
            return pd_fail_errno(err, errno, "cannot make a file");
    }
    if (shelf->last < 0)
        return pd_fail(err, PD_UNAVAILABLE, "an earlier write has failed");
    uint32_t length = htobe32((uint32_t)piece->length);
    pd_autobuffer pd_buffer frame = {0};
    pd_buffer_append(&frame, &length, sizeof length);
    pd_buffer_append(&frame, piece->data, piece->length);
    if (pd_write_all(shelf->last, frame.data, frame.length, err) == 0)
        return 0;
    pd_close(&shelf->last); /* what followed half a piece would be read as its rest */
    return -1;
}

void pd_shelf_remove(pd_shelf *shelf, const char *id)
{
    if (pd_text_equal(id, shelf->last_id))
        pd_close(&shelf->last);
    unlinkat(shelf->folder, id, 0);
}

static void join_pieces(pd_buffer *file, pd_buffer *pieces)
{
    for (uint32_t length; file->length >= sizeof length;) {
        memcpy(&length, file->data, sizeof length);
        length = be32toh(length);
        if (length == 0 || length > file->length - sizeof length)
            return;
        pd_buffer_append(pieces, file->data + sizeof length, length);
        pd_buffer_consume(file, sizeof length + length);
    }
}

static int inherit_folder(pd_shelf *self, const char *name, pd_shelf_heir *heir, void *user,
                          pd_error *err)
{
    pd_autoclose int folder = open_folder(self->parent, name);
    if (folder < 0 || flock(folder, LOCK_EX | LOCK_NB) < 0)
        return 0;
    pd_autoarena pd_arena arena = {0};
    size_t count;
    char **ids = pd_directory_list(folder, ".", &arena, &count, err);
    if (!ids)
        return -1;
    for (size_t i = 0; i < count; i++) {
        pd_autobuffer pd_buffer file = {0};
        pd_autobuffer pd_buffer pieces = {0};
        if (pd_file_read(folder, ids[i], MAX_BATCH_FILE, &file, err) < 0)
            return -1;
        if (renameat(folder, ids[i], self->folder, ids[i]) < 0)
            return pd_fail_errno(err, errno, "cannot move %s", ids[i]);
        join_pieces(&file, &pieces);
        heir(user, ids[i], &pieces);
    }
    unlinkat(self->parent, name, AT_REMOVEDIR);
    return 0;
}

int pd_shelf_inherit(pd_shelf *shelf, pd_shelf_heir *heir, void *user, pd_error *err)
{
    pd_autoclose int turn = open_folder(shelf->parent, ".");
    if (turn < 0 || flock(turn, LOCK_EX | LOCK_NB) < 0)
        return 0;
    pd_autoarena pd_arena arena = {0};
    size_t count;
    char **names = pd_directory_list(shelf->parent, ".", &arena, &count, err);
    int result = names ? 0 : -1;
    for (size_t i = 0; names && i < count; i++)
        if (pd_text_after(names[i], FOLDER_PREFIX) &&
            inherit_folder(shelf, names[i], heir, user, err) < 0)
            result = pd_wrap(err, "%s", names[i]);
    return result;
}
