/* The text forms that JSON gives to bytes, times and durations. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "common/message/time.h"

/* The standard alphabet, padded. The caller frees it. */
char *pd_base64_encode(const void *data, size_t length);
/* Takes the standard or the URL-safe alphabet, padded or not. A NUL follows the result. */
int pd_base64_decode(const char *text, pd_arena *arena, ProtobufCBinaryData *bytes, pd_error *err);

#define PD_TIME_TEXT_SIZE 40

/* RFC 3339 in UTC, with 0, 3, 6 or 9 decimals, held within the years 1 to 9999. */
void pd_timestamp_format(const Google__Protobuf__Timestamp *timestamp, char out[PD_TIME_TEXT_SIZE]);
/* RFC 3339 with any offset. */
int pd_timestamp_parse(const char *text, Google__Protobuf__Timestamp *timestamp, pd_error *err);

/* Seconds, as in "-1.500s", held within 10,000 years either way. */
void pd_duration_format(const Google__Protobuf__Duration *duration, char out[PD_TIME_TEXT_SIZE]);
int pd_duration_parse(const char *text, Google__Protobuf__Duration *duration, pd_error *err);
