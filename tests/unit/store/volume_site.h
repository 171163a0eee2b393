/* Volumes on a site: a mount that sends batches, and the public calls in short. */
#pragma once

#include "services/snapshot-store/format/record.h"
#include "services/snapshot-store/volumes/batch.h"
#include "services/snapshot-store/volumes/file_call.h"
#include "tests/unit/store/site.h"

/* One sandbox's use of one volume. Results last until it is done. */
struct user {
    struct volume volume;
    struct mount mount;
    struct file_call call;
    pd_arena arena;
    uint64_t sequence;
};

pd_caller member_of(const char *tenant);
Volume *volume_create(struct store *store, const char *tenant, const char *name,
                      uint64_t size_limit, pd_arena *arena, pd_error *err);
void volume_delete(struct store *store, const char *tenant, const char *name);

/* The volume "data" of that tenant, which is made if it is missing. */
struct user *user_new(struct store *store, const char *tenant, const char *sandbox);
void user_free(struct user *self);
typedef struct user user;
PD_DEFINE_CLEANUP(user, user_free)

/* An operation of the kind that the field has. Set its other fields through the result. */
FsOperation *operation(user *self, const char *field);
FsOperation *op_lookup(user *self, uint64_t parent, const char *name);
FsOperation *op_make(user *self, uint64_t parent, const char *name, uint32_t mode);
FsOperation *op_remove(user *self, uint64_t parent, const char *name, bool hold);
FsOperation *op_write(user *self, uint64_t inode, uint64_t offset, struct span data);
FsOperation *op_read(user *self, uint64_t inode, uint64_t offset, uint32_t length);
FsOperation *op_resize(user *self, uint64_t inode, uint64_t size);
FsOperation *op_release(user *self, uint64_t inode);

/* Each is in slot 0, with a new id. */
FsBatch *batch_of(user *self, FsOperation *const *operations, size_t count);
#define BATCH(self, ...)                                                                           \
    batch_of(self, (FsOperation *[]){__VA_ARGS__}, PD_COUNT(((FsOperation *[]){__VA_ARGS__})))

/* The batch must be answered. Gives its last result. */
FsResult *run(user *self, const FsBatch *batch);
#define RUN(self, ...) run(self, BATCH(self, __VA_ARGS__))
/* Why the batch is not answered. */
pd_error run_failing(user *self, const FsBatch *batch);

/* In the root. Gives its inode. */
uint64_t make_file(user *self, const char *name, struct span data);
void expect_contents(user *self, uint64_t inode, struct span data);
uint64_t used_bytes(user *self);

/* That does not compress, in the user's arena. */
struct span noise(user *self, size_t length, uint64_t seed);

/* Lets the grace of removed files, and the holds of uploads, run out. */
void pass_ten_minutes(struct site *site);
void run_sweep(struct store *store);

/* Link counts and each volume's usage agree with the rows, and no row is without its owner. */
void expect_consistent(struct site *site);
