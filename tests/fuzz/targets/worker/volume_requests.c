/* FUSE requests from a guest's kernel, and after "%%" the store's answer. Nothing that changes a
 * volume may pass for a read, and no name may lead out of its directory. */
#include <sys/stat.h>

#include "common/channel/mounts.h"
#include "services/host-worker/volumes/translate.h"
#include "tests/fuzz/support/messages.h"

#define KIND(name) PADDOCK__INTERNAL__V1__FS_OPERATION__KIND_##name

static void require_name(ProtobufCBinaryData name, pd_arena *arena)
{
    const char *text = fuzz_text((fuzz_bytes){name.data, name.len}, arena);
    require(strlen(text) == name.len && name.len <= 255);
    require(!strchr(text, '/') && fuzz_is_clean_path(text));
}

/* Returns whether it only reads. */
static bool check_operation(const Paddock__Internal__V1__FsOperation *operation, pd_arena *arena)
{
    switch (operation->kind_case) {
    case KIND(LOOKUP):
        require_name(operation->lookup->name, arena);
        return true;
    case KIND(READ):
        require(operation->read->length <= PD_MOUNTS_MAX_TRANSFER);
        return true;
    case KIND(MAKE):
        require_name(operation->make->name, arena);
        require(!S_ISBLK(operation->make->mode) && !S_ISCHR(operation->make->mode));
        return false;
    case KIND(LINK):
        require_name(operation->link->name, arena);
        return false;
    case KIND(REMOVE):
        require_name(operation->remove->name, arena);
        return false;
    case KIND(RENAME):
        require_name(operation->rename->name, arena);
        require_name(operation->rename->new_name, arena);
        return false;
    case KIND(WRITE):
        require(operation->write->offset <= INT64_MAX - operation->write->data.len);
        return false;
    default:
        return operation->kind_case == KIND(STAT) || operation->kind_case == KIND(LIST) ||
               operation->kind_case == KIND(USAGE);
    }
}

static void check_answer(const translation *asked, fuzz_bytes bytes, pd_arena *arena)
{
    enum { LARGEST_FIXED_REPLY = 128 };
    const fs_answer *answer =
        fuzz_message(&paddock__internal__v1__fs_answer__descriptor, bytes, arena);
    guest_answer reply = PADDOCK__INTERNAL__V1__RELAY_VOLUMES_REQUEST__ANSWER__INIT;
    if (answer)
        translate_answer(asked, answer, arena, &reply);
    require(reply.fuse.len <= PD_MAX(asked->room, LARGEST_FIXED_REPLY));
    require(reply.error < 512); /* the kernel refuses any other */
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    pd_autobuffer pd_buffer bytes = fuzz_buffer(fuzz_part(&input));
    guest_request request = PADDOCK__INTERNAL__V1__RELAY_VOLUMES_RESPONSE__REQUEST__INIT;
    request.id = request.sequence = 1;
    request.keep = bytes.length % 2;
    request.kind_case = PADDOCK__INTERNAL__V1__RELAY_VOLUMES_RESPONSE__REQUEST__KIND_FUSE;
    request.fuse = (ProtobufCBinaryData){bytes.length, bytes.data};
    translation asked;
    if (translate_request(&request, arena, &asked) != 0)
        return false;
    fuzz_require_sendable(asked.batch);
    require(asked.batch->n_operations >= 1 && asked.batch->n_operations <= PD_MOUNTS_MAX_WRITES);
    for (size_t i = 0; i < asked.batch->n_operations; i++)
        require(check_operation(asked.batch->operations[i], arena) != asked.changes);
    check_answer(&asked, input, arena);
    return true;
}

FUZZ_PART("volume_requests", fuzz_one)
