#include "common/bus/journal.h"

#include <jansson.h>

#include "common/base/map.h"
#include "common/bus/connection.h"

#define NS_PER_MS INT64_C(1000000)
#define ACK_TIMEOUT_MS 5000

PD_DEFINE_CLEANUP(jsStreamInfo, jsStreamInfo_Destroy)
PD_DEFINE_CLEANUP(natsInbox, natsInbox_Destroy)
PD_DEFINE_CLEANUP(natsSubscription, natsSubscription_Destroy)
PD_DEFINE_CLEANUP(natsMsg, natsMsg_Destroy)

int pd_journal_ensure(pd_bus *bus, const pd_journal *journal, pd_error *err)
{
    pd_auto(pd_bus_connection) pd_bus_connection *connection = pd_bus_borrow(bus, err);
    if (!connection)
        return -1;
    jsStreamConfig config;
    jsStreamConfig_Init(&config);
    config.Name = journal->name;
    config.Subjects = (const char *[]){journal->subjects};
    config.SubjectsLen = 1;
    config.Storage = js_FileStorage;
    config.MaxAge = journal->max_age_ms * NS_PER_MS;
    config.MaxBytes = journal->max_bytes;
    config.Duplicates = PD_JOURNAL_DEDUPLICATION_MS * NS_PER_MS;
    config.AllowDirect = true;
    config.RePublish = &(jsRePublish){
        .Source = journal->subjects, .Destination = journal->notices, .HeadersOnly = true};

    jsErrCode code = 0;
    natsStatus status = js_AddStream(NULL, connection->jetstream, &config, NULL, &code);
    if (status != NATS_OK && code != JSStreamNameExistErr)
        return pd_bus_fail(err, status, "make the JetStream stream", journal->name);
    return 0;
}

static natsStatus publish(natsConnection *nats, const pd_journal_message *given, const char *inbox)
{
    pd_auto(natsMsg) natsMsg *message = NULL;
    natsStatus status =
        natsMsg_Create(&message, given->subject, inbox, given->data, (int)given->length);
    if (status == NATS_OK)
        status = natsMsgHeader_Set(message, "Nats-Msg-Id", given->id);
    return status == NATS_OK ? natsConnection_PublishMsg(nats, message) : status;
}

static int await_ack(natsSubscription *acks, const char *subject, pd_error *err)
{
    pd_auto(natsMsg) natsMsg *reply = NULL;
    natsStatus status = natsSubscription_NextMsg(&reply, acks, ACK_TIMEOUT_MS);
    if (status != NATS_OK)
        return pd_bus_fail(err, status, "store a message on", subject);
    json_t *ack = json_loadb(natsMsg_GetData(reply), (size_t)natsMsg_GetDataLength(reply), 0, NULL);
    const char *why =
        json_string_value(json_object_get(json_object_get(ack, "error"), "description"));
    bool stored =
        !json_object_get(ack, "error") && json_integer_value(json_object_get(ack, "seq")) > 0;
    if (!stored)
        pd_error_set(err, PD_UNAVAILABLE, "", "NATS did not store a message: %s",
                     why ? why : "its answer is malformed");
    json_decref(ack);
    return stored ? 0 : -1;
}

/* How many of the first may be under way together: those before a subject comes again. */
static size_t count_independent(const pd_journal_message *messages, size_t count)
{
    pd_map seen = {0};
    size_t length = 0;
    while (length < count && !pd_map_put(&seen, messages[length].subject, &seen))
        length++;
    pd_map_done(&seen, NULL);
    return length;
}

static int append_together(natsConnection *nats, const pd_journal_message *messages, size_t count,
                           pd_error *err)
{
    pd_auto(natsInbox) natsInbox *inbox = NULL;
    pd_auto(natsSubscription) natsSubscription *acks = NULL;
    natsStatus status = natsInbox_Create(&inbox);
    if (status == NATS_OK)
        status = natsConnection_SubscribeSync(&acks, nats, inbox);
    for (size_t i = 0; status == NATS_OK && i < count; i++)
        status = publish(nats, &messages[i], inbox);
    if (status == NATS_OK)
        status = natsConnection_FlushTimeout(nats, ACK_TIMEOUT_MS);
    if (status != NATS_OK)
        return pd_bus_fail(err, status, "store a message on", messages->subject);
    for (size_t i = 0; i < count; i++)
        if (await_ack(acks, messages[i].subject, err) < 0)
            return -1;
    return 0;
}

int pd_journal_append(pd_bus *bus, const pd_journal_message *messages, size_t count, pd_error *err)
{
    pd_auto(pd_bus_connection) pd_bus_connection *connection = pd_bus_borrow(bus, err);
    if (!connection)
        return -1;
    for (size_t done = 0, length; done < count; done += length) {
        length = count_independent(messages + done, count - done);
        if (append_together(connection->nats, messages + done, length, err) < 0)
            return -1;
    }
    return 0;
}

int pd_journal_get_range(pd_bus *bus, const pd_journal *journal, pd_journal_range *range,
                         pd_error *err)
{
    pd_auto(pd_bus_connection) pd_bus_connection *connection = pd_bus_borrow(bus, err);
    if (!connection)
        return -1;
    pd_auto(jsStreamInfo) jsStreamInfo *info = NULL;
    natsStatus status = js_GetStreamInfo(&info, connection->jetstream, journal->name, NULL, NULL);
    if (status != NATS_OK)
        return pd_bus_fail(err, status, "look up the JetStream stream", journal->name);
    range->last = info->State.LastSeq;
    range->dropped = info->State.Msgs ? info->State.FirstSeq - 1 : range->last;
    return 0;
}

int pd_journal_read(pd_bus *bus, const pd_journal *journal, const char *filter, uint64_t after,
                    pd_journal_entry *entry, pd_arena *arena, pd_error *err)
{
    *entry = (pd_journal_entry){0};
    pd_auto(pd_bus_connection) pd_bus_connection *connection = pd_bus_borrow(bus, err);
    if (!connection)
        return -1;
    jsDirectGetMsgOptions options = {.Sequence = after + 1, .NextBySubject = filter};
    pd_auto(natsMsg) natsMsg *message = NULL;
    natsStatus status =
        js_DirectGetMsg(&message, connection->jetstream, journal->name, NULL, &options);
    if (status == NATS_NOT_FOUND)
        return 0;
    if (status != NATS_OK)
        return pd_bus_fail(err, status, "read the JetStream stream", journal->name);
    entry->number = natsMsg_GetSequence(message);
    entry->subject = pd_arena_strdup(arena, natsMsg_GetSubject(message));
    entry->length = (size_t)natsMsg_GetDataLength(message);
    entry->data = pd_arena_copy(arena, natsMsg_GetData(message), entry->length);
    return 0;
}
