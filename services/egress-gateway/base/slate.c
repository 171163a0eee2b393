#include "services/egress-gateway/base/slate.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/buffer.h"
#include "common/message/message.h"

/* The file is sparse. Slots are used again last first, so few of its pages are ever touched. */
enum { SLOT_BYTES = 1024, SLOT_COUNT = 131072, RESERVED_SLOTS = 256 };
#define FILE_BYTES ((size_t)SLOT_BYTES * SLOT_COUNT)

/* A slot's state is one of these, or the id of the message that its entry went in. In slot 0, it is
 * the id of the last message that the gateway has taken. */
#define UNTOUCHED 0
#define ERASED (UINT64_MAX - 1)
#define WRITTEN UINT64_MAX

struct slot {
    _Atomic uint64_t state;
    uint32_t length;
    uint8_t entry[SLOT_BYTES - 12];
};
_Static_assert(sizeof(struct slot) == SLOT_BYTES, "a slot has no padding");

struct slate {
    struct slot *slots;
    slate_note last_touched;
    uint64_t last_message_id;
    pd_buffer erased;      /* a stack of notes */
    pd_buffer handed_over; /* a queue of notes */
};

slate *slate_map(int fd, pd_error *err)
{
    void *slots = mmap(NULL, FILE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (slots == MAP_FAILED) {
        pd_error_set_errno(err, errno, "cannot map the file for notes");
        return NULL;
    }
    madvise(slots, FILE_BYTES, MADV_RANDOM); /* or a fault would read megabytes of its holes */
    slate *self = pd_new(slate);
    self->slots = slots;
    return self;
}

void slate_free(slate *self)
{
    if (!self)
        return;
    munmap(self->slots, FILE_BYTES);
    pd_buffer_done(&self->erased);
    pd_buffer_done(&self->handed_over);
    free(self);
}

static void set_state(slate *self, slate_note note, uint64_t state)
{
    atomic_store_explicit(&self->slots[note].state, state, memory_order_release);
}

void slate_erase(slate *self, slate_note note)
{
    if (!note)
        return;
    set_state(self, note, ERASED);
    pd_buffer_append(&self->erased, &note, sizeof note);
}

static void erase_taken(slate *self)
{
    for (slate_note note; self->handed_over.length > 0;) {
        memcpy(&note, self->handed_over.data, sizeof note);
        if (self->slots[note].state > self->slots[0].state)
            return;
        pd_buffer_consume(&self->handed_over, sizeof note);
        slate_erase(self, note);
    }
}

static slate_note find_slot(slate *self)
{
    slate_note note;
    if (self->erased.length == 0)
        erase_taken(self);
    if (self->erased.length == 0)
        return self->last_touched < SLOT_COUNT - 1 ? ++self->last_touched : 0;
    memcpy(&note, self->erased.data + self->erased.length - sizeof note, sizeof note);
    pd_buffer_truncate(&self->erased, self->erased.length - sizeof note);
    return note;
}

static bool fits(const Paddock__V1__EgressLogEntry *entry)
{
    return protobuf_c_message_get_packed_size(&entry->base) <= sizeof((struct slot *)0)->entry;
}

slate_note slate_write(slate *self, const Paddock__V1__EgressLogEntry *entry)
{
    if (!self)
        return 0;
    Paddock__V1__EgressLogEntry brief = *entry;
    if (!fits(&brief)) {
        brief.detail = brief.rule = "";
        while (brief.n_secrets > 0 && !fits(&brief))
            brief.n_secrets--;
        if (!fits(&brief))
            return 0;
    }
    slate_note note = find_slot(self);
    if (!note)
        return 0;
    struct slot *slot = &self->slots[note];
    slot->length = (uint32_t)protobuf_c_message_pack(&brief.base, slot->entry);
    set_state(self, note, WRITTEN);
    return note;
}

uint64_t slate_hand_over(slate *self, const slate_note *notes, size_t count)
{
    if (!self)
        return 0;
    self->last_message_id++;
    for (const slate_note *note = notes; note < notes + count; note++) {
        if (!*note)
            continue;
        set_state(self, *note, self->last_message_id);
        pd_buffer_append(&self->handed_over, note, sizeof *note);
    }
    return self->last_message_id;
}

/* On a full disk, a page that has no room yet ends the proxy. Usual traffic needs no such page. */
int slate_prepare(int fd, pd_error *err)
{
    int failure = posix_fallocate(fd, 0, (off_t)RESERVED_SLOTS * SLOT_BYTES);
    if (failure || ftruncate(fd, FILE_BYTES) < 0)
        return pd_fail_errno(err, failure ? failure : errno, "cannot make room for notes");
    return 0;
}

void slate_mark_taken(int fd, uint64_t message_id)
{
    /* If it fails, the worst is an entry that is logged twice. */
    (void)!pwrite(fd, &message_id, sizeof message_id, 0);
}

void slate_read(int fd, slate_reader *take, void *user)
{
    struct slot slot;
    uint64_t taken = 0;
    for (off_t at = 0; at < SLOT_COUNT; at++) {
        if (pread(fd, &slot, sizeof slot, at * SLOT_BYTES) != sizeof slot ||
            (at > 0 && slot.state == UNTOUCHED))
            return;
        if (at == 0)
            taken = slot.state;
        pd_autoarena pd_arena arena = {0};
        Paddock__V1__EgressLogEntry *entry;
        if (slot.state != ERASED && slot.state > taken && slot.length <= sizeof slot.entry &&
            pd_message_decode(&paddock__v1__egress_log_entry__descriptor, slot.entry, slot.length,
                              &arena, &entry, NULL) == 0)
            take(user, entry);
    }
}
