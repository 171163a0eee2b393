/* Private to common/http: reading and writing HTTP/1.1, for the server and the client alike. */
#pragma once

#include <llhttp.h>

#include "common/http/head.h"

typedef enum pd_http_reading {
    PD_HTTP_READ_MORE, /* all input is used up */
    PD_HTTP_READ_HEAD, /* the head is complete; read again even without input */
    PD_HTTP_READ_END,  /* so is the message */
    PD_HTTP_READ_FAULT,
} pd_http_reading;

/* Reads one message. It is stricter than llhttp, which up to version 8 lets lines end in a bare CR
 * or LF and be folded, so that two parsers could see different messages. */
typedef struct pd_http_reader {
    llhttp_t parser;
    const char *fault; /* after PD_HTTP_READ_FAULT; a head may then also be too large */
    /* The rest is private. */
    pd_http_head *filling;
    pd_http_head *trailers;
    pd_buffer *body;
    pd_buffer name;
    pd_buffer value;
    pd_http_reading event;
    const char *checked; /* how far the input's line ends have been looked at */
    char last;           /* of the bytes that are not the body's */
    size_t framing;      /* how many of those there have been since the body's last */
} pd_http_reader;

/* `reader` is zeroed, or has been used. It fills the other three. */
void pd_http_reader_start(pd_http_reader *reader, llhttp_type_t type, pd_http_head *head,
                          pd_buffer *body, pd_http_head *trailers);
/* Consumes input up to the next event. */
pd_http_reading pd_http_reader_read(pd_http_reader *reader, pd_buffer *input);
void pd_http_reader_done(pd_http_reader *reader);

void pd_http_write_field(pd_buffer *output, const char *name, const char *value);
/* With the empty line that ends them. */
void pd_http_write_fields(pd_buffer *output, const pd_http_fields *fields);
/* `size` is not 0. */
void pd_http_write_data(pd_buffer *output, const void *data, size_t size, bool chunked);

/* The usual words after a status, or "". */
const char *pd_http_reason_phrase(int status);
