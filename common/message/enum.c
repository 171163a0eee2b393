#include "common/message/enum.h"

#include <string.h>

#include "common/base/text.h"

pd_enum_word pd_enum_word_of(const ProtobufCEnumDescriptor *type, int number)
{
    /* Every value has the prefix of the zero one, which ends in _UNSPECIFIED. */
    const ProtobufCEnumValue *zero = protobuf_c_enum_descriptor_get_value(type, 0);
    const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value(type, number);
    size_t prefix = (size_t)(strrchr(zero->name, '_') + 1 - zero->name);
    pd_enum_word word;
    pd_text_copy(word.text, sizeof word.text, (value ? value : zero)->name + prefix);
    pd_text_lower(word.text);
    return word;
}
