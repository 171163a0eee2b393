/* A response's body on its way to a guest: a line with its layout, one with its coding, and the
 * body. The secret must not come out, and what does come out must not depend on where the body was
 * cut. */
#include "services/egress-gateway/credentials/scrub/filter.h"
#include "tests/fuzz/support/fuzz.h"

#define SECRET "sk-live/s3cr3t+value"
#define SECRET_IN_BASE64 "c2stbGl2ZS9zM2NyM3QrdmFsdW"
#define MAX_OUTPUT PD_MIB

static filter *filter_for(const char *layout, coding kind, const pd_search *wanted)
{
    if (strcmp(layout, "stored") == 0)
        return checking_filter_new(wanted);
    if (strcmp(layout, "messages") == 0)
        return message_filter_new(wanted, kind);
    if (strcmp(layout, "websocket") == 0)
        return websocket_filter_new(wanted);
    filter *plain = plain_filter_new(wanted);
    return kind > CODING_IDENTITY ? decoding_filter_new(kind, plain) : plain;
}

static bool run(filter *self, fuzz_bytes input, bool whole, pd_buffer *output)
{
    pd_error err = {0};
    while (input.length > 0) {
        pd_autobuffer pd_buffer piece = fuzz_buffer(fuzz_piece(&input, whole));
        while (piece.length > 0 || self->busy) {
            if (self->step(self, &piece, output, &err) < 0)
                return fuzz_refused(&err);
            if (output->length > MAX_OUTPUT)
                return false;
        }
    }
    return self->finish(self, output, &err) == 0 || fuzz_refused(&err);
}

static uint64_t take_number(fuzz_bytes *rest, size_t width)
{
    uint64_t number = 0;
    while (width-- > 0)
        number = number << 8 | fuzz_byte(rest);
    return number;
}

/* These two give what a client would read: each message on a line, and fragments joined. */
static void unframe_messages(fuzz_bytes rest, pd_buffer *read)
{
    while (rest.length > 0) {
        require(!(fuzz_byte(&rest) & 1)); /* none is still compressed */
        fuzz_bytes content = fuzz_take(&rest, take_number(&rest, 4));
        pd_buffer_append(read, content.data, content.length);
        pd_buffer_append_text(read, "\n");
    }
}

static void unframe_websocket(fuzz_bytes rest, pd_buffer *read)
{
    enum { FINAL = 0x80, CONTROL = 0x08, LENGTH_IN_2 = 126, LENGTH_IN_8 = 127 };
    pd_autobuffer pd_buffer controls = {0};
    while (rest.length > 0) {
        uint8_t flags = fuzz_byte(&rest);
        uint64_t length = fuzz_byte(&rest);
        require(length <= LENGTH_IN_8);
        if (length >= LENGTH_IN_2)
            length = take_number(&rest, length == LENGTH_IN_2 ? 2 : 8);
        fuzz_bytes content = fuzz_take(&rest, length);
        pd_buffer_append(flags & CONTROL ? &controls : read, content.data, content.length);
        pd_buffer_append_text(flags & CONTROL ? &controls : read, flags & FINAL ? "\n" : "");
    }
    pd_buffer_append_text(read, "\n");
    pd_buffer_append(read, controls.data, controls.length);
}

static void unframe(const char *layout, pd_buffer *output)
{
    bool is_websocket = strcmp(layout, "websocket") == 0;
    if (!is_websocket && strcmp(layout, "messages") != 0)
        return;
    pd_autobuffer pd_buffer framed = pd_buffer_take(output);
    (is_websocket ? unframe_websocket : unframe_messages)(fuzz_view(&framed), output);
}

static bool play(const char *layout, coding kind, fuzz_bytes input, bool whole, pd_buffer *output)
{
    pd_autoarena pd_arena arena = {0};
    pd_needle_set needles = {0};
    pd_search wanted = {0};
    pd_needles_add(&needles, SECRET, &arena);
    pd_search_add(&wanted, &needles);
    filter *self = filter_for(layout, kind, &wanted);
    bool taken = run(self, input, whole, output);
    self->destroy(self);
    unframe(layout, output);
    return taken;
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    const char *layout = fuzz_line(&input, arena);
    coding kind = coding_named(fuzz_line(&input, arena));
    pd_autobuffer pd_buffer whole = {0}, cut = {0};
    bool taken = play(layout, kind, input, true, &whole);
    bool taken_cut = play(layout, kind, input, false, &cut);
    /* A stored file passes as it is, with whatever its compressed form spells. */
    if (strcmp(layout, "stored") == 0) {
        require(!taken || fuzz_equal(input, fuzz_view(&whole)));
        return taken;
    }
    require(!fuzz_holds(fuzz_view(&whole), SECRET) && !fuzz_holds(fuzz_view(&cut), SECRET));
    require(!fuzz_holds(fuzz_view(&whole), SECRET_IN_BASE64));
    if (taken && taken_cut)
        require(fuzz_equal(fuzz_view(&whole), fuzz_view(&cut)));
    return taken && taken_cut;
}

FUZZ_PART("scrub", fuzz_one)
