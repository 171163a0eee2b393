/* The calls of paddock.v1.VolumeFileService that answer with a stream. Each message is of one
 * instant, and no transaction is open while it is sent. */
#pragma once

#include "services/snapshot-store/volumes/file_call.h"

typedef int message_sink(void *user, const ProtobufCMessage *message, pd_error *err);

int files_read(const struct file_call *call, const Paddock__V1__ReadVolumeFileRequest *request,
               message_sink *sink, void *user, pd_error *err);
int files_list(const struct file_call *call, const Paddock__V1__ListVolumeFilesRequest *request,
               message_sink *sink, void *user, pd_error *err);
