#include "common/platform/labels.h"

#include <string.h>

#include "common/base/text.h"
#include "common/config/config.h"

bool pd_is_label_word(const char *text)
{
    return pd_text_is_made_of(text, PD_LETTERS_AND_DIGITS "-_./", PD_MAX_LABEL_WORD);
}

int pd_host_labels_check(pd_string_map labels, pd_error *err)
{
    if (labels.count > PD_MAX_HOST_LABELS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "there are %zu host labels; the limit is %d",
                       labels.count, PD_MAX_HOST_LABELS);
    for (size_t i = 0; i < labels.count; i++) {
        const pd_string_pair *label = labels.pairs[i];
        if (!pd_is_label_word(label->key) || !pd_is_label_word(label->value))
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "'%.64s=%.64s' is no host label; write NAME=VALUE, each with 1 to %d "
                           "letters, digits and any of -_./",
                           label->key, label->value, PD_MAX_LABEL_WORD);
        if (pd_string_map_get((pd_string_map){i, labels.pairs}, label->key))
            return pd_fail(err, PD_INVALID_ARGUMENT, "the host label %s is given twice",
                           label->key);
    }
    return 0;
}

void pd_host_labels_put(ProtobufCMessage *message, const char *list, pd_arena *arena)
{
    size_t count;
    char **items = pd_config_split(list, &count, arena);
    for (size_t i = 0; i < count; i++) {
        const char *name = strsep(&items[i], "=");
        pd_message_put(message, "labels", name, items[i] ? items[i] : "", arena);
    }
}
