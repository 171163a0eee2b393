/* What the audit log keeps of calls, and the files in which it waits for the governor. */
#include <unistd.h>

#include "common/spool/shelf.h"
#include "services/api-gateway/dispatch/account.h"
#include "tests/fuzz/support/messages.h"

typedef void teller(pd_audit_event *event, const ProtobufCMessage *message, pd_arena *arena);

/* A line that names a public method, and a message of its type. The governor must take the event.
 * The result is whether all of the message was kept. */
static bool tell(teller *account, fuzz_bytes input, pd_arena *arena)
{
    const ProtobufCMessageDescriptor *type = fuzz_type(&input, arena);
    const ProtobufCMessage *message = type ? fuzz_message(type, input, arena) : NULL;
    if (!message)
        return false;
    pd_audit_event *event = pd_audit_event_new(PD_AUDIT_KIND(ADMIN), "call", 0, arena);
    account(event, message, arena);
    fuzz_require_sendable(event);
    pd_autobuffer pd_buffer bytes = {0};
    pd_message_encode(&event->base, &bytes);
    require(bytes.length <= PD_MAX_AUDIT_EVENT);
    const pd_audit_event *target = account_target(message, false, arena);
    if (target)
        fuzz_require_sendable(target);
    return !fuzz_holds(fuzz_view(&bytes), " in all)") &&
           !fuzz_holds(fuzz_view(&bytes), "omitted_details");
}

static bool request(fuzz_bytes input, pd_arena *arena)
{
    return tell(account_request, input, arena);
}

static bool response(fuzz_bytes input, pd_arena *arena)
{
    return tell(account_response, input, arena);
}

static void inherit(void *total, const char *id, pd_buffer *pieces)
{
    (void)id;
    *(size_t *)total += pieces->length;
}

/* A batch's file, as a killed process has left it. */
static bool batch(fuzz_bytes input, pd_arena *arena)
{
    (void)arena;
    fuzz_autofolder fuzz_folder folder = fuzz_folder_new();
    fuzz_folder_put(&folder, "spool1-dead/batch", input);
    pd_shelf *shelf = pd_shelf_open(folder.fd, NULL);
    size_t total = 0;
    require(shelf && pd_shelf_inherit(shelf, inherit, &total, NULL) == 0);
    pd_shelf_close(shelf);
    require(faccessat(folder.fd, "spool1-dead", F_OK, 0) < 0);
    require(total == 0 || total + sizeof(uint32_t) <= input.length);
    return total > 0;
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    static const fuzz_mode modes[] = {
        {"request", request}, {"response", response}, {"batch", batch}, {0}};
    return fuzz_choose(modes, input, arena);
}

FUZZ_PART("audit_events", fuzz_one)
