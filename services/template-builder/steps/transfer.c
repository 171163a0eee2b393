#include "services/template-builder/steps/transfer.h"

#include <string.h>
#include <sys/stat.h>

#include "common/message/message.h"
#include "paddock/internal/v1/trees.methods.h"
#include "services/template-builder/dockerfile/mode.h"
#include "services/template-builder/dockerfile/words.h"

typedef Paddock__Internal__V1__TreeEntry TreeEntry;
typedef Paddock__Internal__V1__TreeEntry__Attribute TreeAttribute;
typedef Paddock__Internal__V1__TreePiece TreePiece;
typedef Paddock__Internal__V1__WriteTreeRequest WriteTreeRequest;

enum { ENTRY_OVERHEAD = 64 };

static int take_entry(tree *into, const TreeEntry *given, pd_arena *arena, pd_error *err)
{
    char *path;
    char *link;
    if (pd_bytes_to_text(given->path, "a path", arena, &path, err) < 0 ||
        pd_bytes_to_text(given->link, "a link", arena, &link, err) < 0)
        return -1;
    struct entry entry = {
        path,          given->mode,        given->uid, given->gid, given->modify_seconds,
        given->device, *link ? link : NULL};
    if (tree_add(into, &entry, err) < 0)
        return -1;
    for (size_t i = 0; i < given->n_attributes; i++) {
        const TreeAttribute *attribute = given->attributes[i];
        char *name;
        if (pd_bytes_to_text(attribute->name, "an attribute", arena, &name, err) < 0 ||
            tree_add_attribute(into, name, attribute->value.data, attribute->value.len, err) < 0)
            return -1;
    }
    return 0;
}

/* 1, or 0 at the end. */
static int take_pieces(pd_blocking *call, tree *into, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__Internal__V1__ReadTreeResponse *response;
    int got = pd_blocking_receive(call, pd_method_read_tree.response, &arena, &response, err);
    for (size_t i = 0; got > 0 && i < response->n_pieces; i++) {
        const TreePiece *piece = response->pieces[i];
        if ((piece->entry && take_entry(into, piece->entry, &arena, err) < 0) ||
            tree_add_data(into, piece->data.data, piece->data.len, err) < 0)
            return -1;
    }
    return got;
}

tree *transfer_out(struct guest *guest, const char *pattern, const char *scratch, pd_error *err)
{
    Paddock__Internal__V1__ReadTreeRequest request = PADDOCK__INTERNAL__V1__READ_TREE_REQUEST__INIT;
    request.pattern = pd_bytes_of(pattern);
    pd_auto(tree) tree *whole = tree_new(scratch, err);
    pd_auto(pd_blocking) pd_blocking *call =
        whole ? guest_ask(guest, &pd_method_read_tree, &request.base, err) : NULL;
    int got = call ? 1 : -1;
    while (got > 0)
        got = take_pieces(call, whole, err);
    if (got < 0)
        return NULL;
    tree_seal(whole);
    return pd_take(whole);
}

struct sending {
    pd_blocking *call;
    const tree *from;
    const struct placement *placement;
    pd_map sent; /* of one pick: each content's first entry, by the content's address */

    pd_arena arena; /* of the message that is being filled */
    WriteTreeRequest request;
    size_t size;
};

static void sending_done(struct sending *sending)
{
    pd_blocking_free(sending->call);
    pd_map_done(&sending->sent, NULL);
    pd_arena_done(&sending->arena);
}

static int flush(struct sending *sending, pd_error *err)
{
    int result = pd_blocking_send(sending->call, &sending->request.base, err);
    pd_arena_done(&sending->arena);
    sending->request.n_pieces = sending->size = 0;
    return result;
}

/* Small files share a message. NULL on failure. */
static TreePiece *add_piece(struct sending *sending, size_t size, pd_error *err)
{
    WriteTreeRequest *request = &sending->request;
    if (sending->size >= PD_CHUNK_SIZE && flush(sending, err) < 0)
        return NULL;
    sending->size += size;
    request->pieces =
        array_extend(request->pieces, request->n_pieces, sizeof(TreePiece *), &sending->arena);
    return request->pieces[request->n_pieces++] =
               pd_message_new(&sending->arena, &paddock__internal__v1__tree_piece__descriptor);
}

static ProtobufCBinaryData keep(struct sending *sending, const char *text)
{
    sending->size += strlen(text);
    return pd_bytes_of(pd_arena_strdup(&sending->arena, text));
}

static TreeEntry *add_entry(struct sending *sending, const char *path, const struct entry *entry,
                            pd_error *err)
{
    TreePiece *piece = add_piece(sending, ENTRY_OVERHEAD, err);
    if (!piece)
        return NULL;
    const struct owner *owner = sending->placement->owner;
    TreeEntry *out =
        pd_message_new(&sending->arena, &paddock__internal__v1__tree_entry__descriptor);
    out->path = keep(sending, path);
    out->mode = entry->mode;
    out->uid = owner ? owner->uid : entry->uid;
    out->gid = owner ? owner->gid : entry->gid;
    out->modify_seconds = entry->modify_seconds;
    out->link = keep(sending, entry->link ? entry->link : "");
    out->device = entry->device;
    out->only_missing = entry->implied;
    return piece->entry = out;
}

static void add_attributes(struct sending *sending, const struct entry *entry, TreeEntry *out)
{
    for (const struct attribute *given = entry->attributes; given; given = given->next) {
        TreeAttribute *attribute = pd_message_new(
            &sending->arena, &paddock__internal__v1__tree_entry__attribute__descriptor);
        attribute->name = keep(sending, given->name);
        attribute->value = (ProtobufCBinaryData){given->size, (uint8_t *)given->value};
        sending->size += given->size;
        out->attributes = array_extend(out->attributes, out->n_attributes, sizeof(TreeAttribute *),
                                       &sending->arena);
        out->attributes[out->n_attributes++] = attribute;
    }
}

static int send_content(struct sending *sending, const struct content *content, pd_error *err)
{
    for (uint64_t offset = 0; offset < content->size; offset += PD_CHUNK_SIZE) {
        size_t size = PD_MIN(content->size - offset, PD_CHUNK_SIZE);
        TreePiece *piece = add_piece(sending, size, err);
        if (!piece)
            return -1;
        piece->data = (ProtobufCBinaryData){size, pd_arena_alloc(&sending->arena, size)};
        if (tree_read(sending->from, content, offset, piece->data.data, size, err) < 0)
            return -1;
    }
    return 0;
}

/* `entry` is `top` or below it, and `top` goes to `base`. */
static int send_entry(struct sending *sending, const char *base, const struct entry *top,
                      const struct entry *entry, pd_error *err)
{
    const struct placement *placement = sending->placement;
    size_t skipped = strlen(top->path);
    pd_autofree char *path = pd_format("%s%s", base, entry->path + skipped);
    TreeEntry *out = add_entry(sending, path, entry, err);
    if (!out || (placement->mode && mode_apply(placement->mode, &out->mode, err) < 0))
        return -1;
    if (placement->keeps_attributes)
        add_attributes(sending, entry, out);
    if (!entry->content)
        return 0;
    pd_autofree char *address = pd_format("%p", (const void *)entry->content);
    const struct entry *same = pd_map_put(&sending->sent, address, (void *)entry);
    if (!same)
        return send_content(sending, entry->content, err);
    pd_autofree char *link = pd_format("%s%s", base, same->path + skipped);
    out->link = keep(sending, link);
    return 0;
}

static int send_pick(struct sending *sending, struct pick pick, pd_error *err)
{
    const struct placement *placement = sending->placement;
    pd_autoarena pd_arena arena = {0};
    bool is_directory = S_ISDIR(pick.entry->mode);
    const char *path = placement->destination;
    if (!is_directory && placement->is_directory)
        path = path_clean(path, pick.name, &arena);
    const struct entry parents = {.mode = S_IFDIR | 0755, .implied = true};
    if (!add_entry(sending, is_directory ? path : path_clean(path, "..", &arena), &parents, err))
        return -1;
    pd_map_done(&sending->sent, NULL);
    if (!is_directory)
        return send_entry(sending, path, pick.entry, pick.entry, err);
    struct entries below = tree_below(sending->from, pick.entry);
    for (size_t i = 0; i < below.count; i++)
        if (send_entry(sending, path[1] ? path : "", pick.entry, below.items[i], err) < 0)
            return -1;
    return 0;
}

int transfer_in(struct guest *guest, const tree *from, const struct picks *picks,
                const struct placement *placement, pd_error *err)
{
    pd_cleanup(sending_done) struct sending sending = {
        guest_open(guest, &pd_method_write_tree), from, placement,
        .request = PADDOCK__INTERNAL__V1__WRITE_TREE_REQUEST__INIT};
    for (size_t i = 0; i < picks_count(picks); i++)
        if (send_pick(&sending, picks_at(picks, i), err) < 0)
            return -1;
    if (flush(&sending, err) < 0 || pd_blocking_send(sending.call, NULL, err) < 0)
        return -1;
    return guest_await(sending.call, &pd_method_write_tree, &sending.arena, NULL, err);
}
