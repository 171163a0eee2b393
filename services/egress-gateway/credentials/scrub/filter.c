#include "services/egress-gateway/credentials/scrub/filter.h"

#include <stdlib.h>
#include <string.h>

#include "common/stream/stream.h"

#define MAX_UNCHECKED_BYTES (4 * PD_MIB)

bool filter_gather(pd_buffer *input, uint8_t *head, size_t *length, size_t size)
{
    size_t count = *length < size ? PD_MIN(size - *length, input->length) : 0;
    if (count)
        memcpy(head + *length, input->data, count);
    pd_buffer_consume(input, count);
    *length += count;
    return *length >= size;
}

struct plain {
    filter base;
    pd_masker mask;
};

static int plain_step(filter *self, pd_buffer *input, pd_buffer *output, pd_error *err)
{
    (void)err;
    size_t count = PD_MIN(input->length, PD_CHUNK_SIZE);
    pd_masker_push(&((struct plain *)self)->mask, input->data, count, false, output);
    pd_buffer_consume(input, count);
    return 0;
}

static int plain_finish(filter *self, pd_buffer *output, pd_error *err)
{
    (void)err;
    pd_masker_push(&((struct plain *)self)->mask, NULL, 0, true, output);
    return 0;
}

static void plain_destroy(filter *self)
{
    pd_masker_done(&((struct plain *)self)->mask);
    free(self);
}

filter *plain_filter_new(const pd_search *wanted)
{
    struct plain *plain = pd_new(struct plain);
    *plain = (struct plain){{plain_step, plain_finish, plain_destroy}, {wanted}};
    return &plain->base;
}

struct decoding {
    filter base;
    decoder *reader;
    pd_buffer decoded;
    filter *inner;
};

static int decoding_step(filter *self, pd_buffer *input, pd_buffer *output, pd_error *err)
{
    struct decoding *decoding = (struct decoding *)self;
    filter *inner = decoding->inner;
    pd_buffer *decoded = &decoding->decoded;
    size_t used = 0;
    if (!inner->busy && decoded->length == 0 &&
        decoder_run(decoding->reader, input->data, input->length, &used, decoded, err) < 0)
        return -1;
    pd_buffer_consume(input, used);
    if ((inner->busy || decoded->length) && inner->step(inner, decoded, output, err) < 0)
        return -1;
    self->busy = inner->busy || decoded->length || decoder_has_more(decoding->reader);
    return 0;
}

static int decoding_finish(filter *self, pd_buffer *output, pd_error *err)
{
    struct decoding *decoding = (struct decoding *)self;
    if (decoder_finish(decoding->reader, err) < 0)
        return -1;
    return decoding->inner->finish(decoding->inner, output, err);
}

static void decoding_destroy(filter *self)
{
    struct decoding *decoding = (struct decoding *)self;
    decoder_free(decoding->reader);
    pd_buffer_done(&decoding->decoded);
    decoding->inner->destroy(decoding->inner);
    free(decoding);
}

filter *decoding_filter_new(coding kind, filter *inner)
{
    struct decoding *decoding = pd_new(struct decoding);
    *decoding = (struct decoding){
        {decoding_step, decoding_finish, decoding_destroy}, decoder_new(kind), .inner = inner};
    return &decoding->base;
}

struct checking {
    filter base;
    decoder *reader;
    pd_masker mask;
    pd_buffer unchecked; /* input, some of whose content could still be part of a value */
};

static int check(struct checking *checking, const pd_buffer *decoded, bool last, pd_buffer *output,
                 pd_error *err)
{
    pd_autobuffer pd_buffer masked = {0};
    pd_masker_push(&checking->mask, decoded->data, decoded->length, last, &masked);
    if (checking->mask.has_found || checking->unchecked.length > MAX_UNCHECKED_BYTES)
        return pd_fail(err, PD_PERMISSION_DENIED,
                       "this compressed file holds a secret; ask for it with Accept-Encoding: gzip "
                       "to get it without");
    if (!checking->base.busy && checking->mask.held.length == 0) {
        pd_buffer_append(output, checking->unchecked.data, checking->unchecked.length);
        pd_buffer_truncate(&checking->unchecked, 0);
    }
    return 0;
}

static int checking_step(filter *self, pd_buffer *input, pd_buffer *output, pd_error *err)
{
    struct checking *checking = (struct checking *)self;
    pd_autobuffer pd_buffer decoded = {0};
    size_t used;
    if (decoder_run(checking->reader, input->data, self->busy ? 0 : input->length, &used, &decoded,
                    err) < 0)
        return -1;
    pd_buffer_append(&checking->unchecked, input->data, used);
    pd_buffer_consume(input, used);
    self->busy = decoder_has_more(checking->reader);
    return check(checking, &decoded, false, output, err);
}

static int checking_finish(filter *self, pd_buffer *output, pd_error *err)
{
    struct checking *checking = (struct checking *)self;
    if (decoder_finish(checking->reader, err) < 0)
        return -1;
    return check(checking, &(pd_buffer){0}, true, output, err);
}

static void checking_destroy(filter *self)
{
    struct checking *checking = (struct checking *)self;
    decoder_free(checking->reader);
    pd_masker_done(&checking->mask);
    pd_buffer_done(&checking->unchecked);
    free(checking);
}

filter *checking_filter_new(const pd_search *wanted)
{
    struct checking *checking = pd_new(struct checking);
    *checking = (struct checking){
        {checking_step, checking_finish, checking_destroy}, decoder_new(CODING_GZIP), {wanted}};
    return &checking->base;
}
