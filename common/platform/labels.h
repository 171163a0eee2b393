/* Hosts' labels, which operators give and sandboxes ask for. */
#pragma once

#include "common/message/message.h"

#define PD_MAX_HOST_LABELS 32
#define PD_MAX_LABEL_WORD 63

/* Whether it is 1 to PD_MAX_LABEL_WORD letters, digits and any of "-_./". */
bool pd_is_label_word(const char *text);

/* Each name and value must be such a word, and no name may come twice. */
int pd_host_labels_check(pd_string_map labels, pd_error *err);

/* Adds "zone=a, disk=ssd", which may be NULL, to the field `labels` of `message`, unchecked. */
void pd_host_labels_put(ProtobufCMessage *message, const char *list, pd_arena *arena);
