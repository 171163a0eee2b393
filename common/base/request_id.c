#include "common/base/request_id.h"

#include "common/base/random.h"
#include "common/base/text.h"

#define ALPHABET PD_LETTERS_AND_DIGITS "-_."

static _Thread_local pd_request_id current;

pd_request_id pd_request_id_parse(const char *text)
{
    pd_request_id id = {""};
    if (pd_text_is_made_of(text, ALPHABET, sizeof id.text - 1))
        pd_text_copy(id.text, sizeof id.text, text);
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
