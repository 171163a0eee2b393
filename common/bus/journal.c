#include "common/bus/journal.h"

#include "common/bus/connection.h"

#define NS_PER_MS INT64_C(1000000)

PD_DEFINE_CLEANUP(jsStreamInfo, jsStreamInfo_Destroy)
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

int pd_journal_append(pd_bus *bus, const char *subject, const char *id, const void *data,
                      size_t length, pd_error *err)
{
    pd_auto(pd_bus_connection) pd_bus_connection *connection = pd_bus_borrow(bus, err);
    if (!connection)
        return -1;
    jsPubOptions options;
    jsPubOptions_Init(&options);
    options.MsgId = id;
    natsStatus status =
        js_Publish(NULL, connection->jetstream, subject, data, (int)length, &options, NULL);
    return status == NATS_OK ? 0 : pd_bus_fail(err, status, "store a message on", subject);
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
