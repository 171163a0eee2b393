#include "common/base/request_id.h"

#include <string.h>

#include "common/base/random.h"

#define ALPHABET "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

static _Thread_local pd_request_id current;

pd_request_id pd_request_id_parse(const char *text)
{
    pd_request_id id = {""};
    size_t length = text ? strspn(text, ALPHABET) : 0;
    if (length > 0 && length < sizeof id.text && !text[length])
        memcpy(id.text, text, length);
    return id;
}

pd_request_id pd_request_id_new(void)
{
    pd_request_id id = {""};
    pd_random_id(id.text);
    return id;
}

const pd_request_id *pd_request_id_current(void)
{
    return &current;
}

pd_request_id pd_request_id_swap(const pd_request_id *id)
{
    pd_request_id before = current;
    current = *id;
    return before;
}
