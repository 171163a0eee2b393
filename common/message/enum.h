#pragma once

#include <protobuf-c/protobuf-c.h>

typedef struct pd_enum_word {
    char text[64];
} pd_enum_word;

/* "rolled_back" for EVENT_TYPE_ROLLED_BACK, and "unspecified" for a number that `type` lacks. */
pd_enum_word pd_enum_word_of(const ProtobufCEnumDescriptor *type, int number);
