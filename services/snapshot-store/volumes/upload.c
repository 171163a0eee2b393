#include "services/snapshot-store/volumes/upload.h"

#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "services/snapshot-store/volumes/folding.h"
#include "services/snapshot-store/volumes/staging.h"

#define PIECE_BYTES (4 * PD_MIB)
/* A slow upload saves what it has this often, which renews its hold. */
enum { RENEW_MS = 120000 };

struct upload {
    const struct file_call *call;
    const Paddock__V1__WriteVolumeFileRequest__Target *target;
    const char *path;
    struct once once;
    crypto_generichash_state *digest; /* of the data, if there is an idempotency key */
    bool repeats;                     /* the key has been used, so the data is only compared */
    uint64_t inode;                   /* 0 unless it holds one */
    uint64_t saved_bytes;
    int64_t saved_ms;
    pd_buffer waiting;
};

/* One transaction. */
struct piece {
    upload *self;
    Paddock__V1__WriteVolumeFileResponse *response; /* of the last; otherwise NULL */
    struct write write;
    pd_buffer crowded;
    uint64_t inode; /* what the upload holds afterwards */
};

static void piece_done(struct piece *piece)
{
    pd_buffer_done(&piece->crowded);
}

upload *upload_begin(const struct file_call *call,
                     const Paddock__V1__WriteVolumeFileRequest__Target *target, pd_error *err)
{
    if (!target) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "", "the first message must have a target");
        return NULL;
    }
    pd_auto(upload) upload *self = pd_new(upload);
    *self = (upload){call, target, path_clean(target->path, "path", call->arena, err)};
    if (!self->path || metadata_check(target->metadata, err) < 0 ||
        once_prepare(&self->once, &call->volume->scope, call->volume->id, &call->caller,
                     &target->base, err) < 0)
        return NULL;
    if (self->once.keyed) {
        self->digest = aligned_alloc(_Alignof(crypto_generichash_state), sizeof *self->digest);
        pd_assert(self->digest);
        crypto_generichash_init(self->digest, NULL, 0, sizeof(struct digest));
    }
    return pd_take(self);
}

static int release(struct fs *fs, void *user, pd_error *err)
{
    const upload *self = user;
    return inodes_release(fs, HELD_BY_UPLOAD, &self->inode, 1, err);
}

void upload_free(upload *self)
{
    pd_autoarena pd_arena arena = {0};
    /* If this fails, the hold expires. */
    if (self->inode)
        fs_change(self->call->volume, release, self, &arena, NULL);
    pd_buffer_done(&self->waiting);
    free(self->digest);
    free(self);
}

static int find_place(struct fs *fs, const upload *self, bool makes_parents, struct destination *at,
                      pd_error *err)
{
    const struct walk walk = {false, makes_parents, self->target->metadata};
    if (path_walk(fs, self->path, walk, at, err) < 0)
        return -1;
    if (at->exists && self->target->exclusive)
        return fs_refuse(fs, EEXIST, err);
    return at->exists && S_ISDIR(at->inode.mode) ? fs_refuse(fs, EISDIR, err) : 0;
}

/* So that a long upload which cannot succeed is refused at its start. */
static int look_ahead(struct fs *fs, void *user, pd_error *err)
{
    upload *self = user;
    int used = once_is_used(fs->transaction, &self->once, err);
    if (used < 0)
        return -1;
    self->repeats = used > 0;
    if (self->repeats || find_place(fs, self, false, &(struct destination){0}, err) == 0 ||
        (fs->refusal == ENOENT && !self->target->require_parent))
        return 0;
    return fail_on_path(fs, "write", self->path, err);
}

static int load_or_make(struct fs *fs, const upload *self, struct inode *inode, pd_error *err)
{
    if (self->inode) {
        if (inode_load_live(fs, self->inode, inode, err) == 0)
            return 0;
        return fs->refusal ? pd_fail(err, PD_UNAVAILABLE, "the upload stalled; try again") : -1;
    }
    if (fs_check_room(fs, 0, 1, err) < 0)
        return -1;
    fs->usage.file_count++;
    *inode = inode_new(fs, S_IFREG | 0644, 0, 0);
    inode->holder = HELD_BY_UPLOAD;
    return 0;
}

static int write_piece(struct fs *fs, struct piece *piece, struct inode *inode, pd_error *err)
{
    if (load_or_make(fs, piece->self, inode, err) < 0)
        return -1;
    return contents_write(fs, inode, &piece->write, &piece->crowded, err);
}

static int add_piece(struct fs *fs, void *user, pd_error *err)
{
    struct piece *piece = user;
    struct inode inode;
    if (write_piece(fs, piece, &inode, err) < 0)
        return fail_on_path(fs, "write", piece->self->path, err);
    inode_save(fs, &inode);
    piece->inode = inode.number;
    return 0;
}

/* New contents do not inherit setuid or setgid, as a write would not leave them. */
static void inherit(const struct destination *at, struct inode *inode)
{
    const bool replaces = at->exists && S_ISREG(at->inode.mode);
    const struct inode *model = replaces ? &at->inode : &at->directory;
    inode->uid = model->uid;
    inode->gid = model->gid;
    if (replaces)
        inode->mode = model->mode & ~(S_ISUID | S_ISGID);
}

static int put_in_place(struct fs *fs, struct piece *piece, pd_error *err)
{
    const upload *self = piece->self;
    struct destination at;
    struct inode inode;
    if (find_place(fs, self, !self->target->require_parent, &at, err) < 0 ||
        destination_clear(fs, &at, err) < 0 || write_piece(fs, piece, &inode, err) < 0)
        return -1;
    inherit(&at, &inode);
    metadata_apply(self->target->metadata, &inode);
    if (tree_link(fs, at.place, &inode, err) < 0)
        return -1;
    piece->response->file = file_describe(fs, self->path, &inode, err);
    return 0;
}

static int add_last_piece(struct fs *fs, void *user, pd_error *err)
{
    struct piece *piece = user;
    upload *self = piece->self;
    int repeated =
        once_recall(fs->transaction, &self->once, &piece->response->base, fs->arena, err);
    if (repeated != 0)
        return repeated < 0 ? -1 : release(fs, self, err);
    if (self->repeats)
        return pd_fail(err, PD_UNAVAILABLE, "the idempotency key has just expired; try again");
    if (put_in_place(fs, piece, err) < 0)
        return fail_on_path(fs, "write", self->path, err);
    once_remember(fs->transaction, &self->once, &piece->response->base);
    return 0;
}

static int commit_piece(struct piece *piece, pd_arena *arena, pd_error *err)
{
    autostaging staging = {piece->self->call->volume};
    if (staging_add_writes(&staging, &piece->write, 1, arena, err) < 0)
        return -1;
    return staging_commit(&staging, piece->response ? add_last_piece : add_piece, piece, arena,
                          err);
}

/* Saves the first `length` of the bytes that wait. */
static int save(upload *self, size_t length, Paddock__V1__WriteVolumeFileResponse *response,
                pd_arena *arena, pd_error *err)
{
    pd_cleanup(piece_done) struct piece piece = {
        self, response, {self->saved_bytes, {self->waiting.data, length}}};
    if (commit_piece(&piece, arena, err) < 0)
        return -1;
    self->inode = piece.inode;
    self->saved_bytes += length;
    self->saved_ms = pd_monotonic_ms();
    pd_buffer_consume(&self->waiting, length);
    fold_segments(self->call->volume, &piece.crowded);
    return 0;
}

int upload_add(upload *self, struct span data, pd_error *err)
{
    if (self->digest && data.length > 0)
        crypto_generichash_update(self->digest, data.data, data.length);
    if (self->repeats)
        return 0;
    pd_buffer_append(&self->waiting, data.data, data.length);
    if (self->waiting.length < PIECE_BYTES &&
        !(self->inode && pd_monotonic_ms() > self->saved_ms + RENEW_MS))
        return 0;
    pd_autoarena pd_arena arena = {0};
    if (!self->inode && fs_view(self->call->volume, look_ahead, self, &arena, err) < 0)
        return -1;
    if (!self->repeats)
        return save(self, self->waiting.length / PAGE_BYTES * PAGE_BYTES, NULL, &arena, err);
    pd_buffer_done(&self->waiting);
    return 0;
}

int upload_finish(upload *self, Paddock__V1__WriteVolumeFileResponse *response, pd_error *err)
{
    if (self->digest) {
        struct digest digest;
        crypto_generichash_final(self->digest, digest.bytes, sizeof digest);
        once_include(&self->once, (struct span){&digest, sizeof digest});
    }
    return save(self, self->waiting.length, response, self->call->arena, err);
}
