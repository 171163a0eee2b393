#include "services/egress-gateway/proxy/relay.h"

static bool can_move(const pd_socket *from, const pd_socket *to)
{
    return from->input.length > 0 && !to->failed && pd_socket_has_room(to);
}

static void move(pd_socket *from, pd_socket *to, uint64_t *count)
{
    if (can_move(from, to)) {
        pd_autobuffer pd_buffer bytes = pd_buffer_take(&from->input);
        *count += bytes.length;
        if (to->output.length > 0) {
            pd_buffer_append(&to->output, bytes.data, bytes.length);
        } else {
            pd_buffer_done(&to->output);
            to->output = pd_buffer_take(&bytes);
        }
    }
    if (from->closed && !from->failed && from->input.length == 0)
        pd_socket_end(to);
}

static relay_state pass_on_failure(const pd_socket *failed, const pd_socket *other, bool hold)
{
    bool over = other->failed || hold || (!failed->input.length && pd_socket_is_delivered(other));
    return over ? RELAY_BROKEN : RELAY_BREAKING;
}

relay_state relay_advance(relay *pair, bool hold)
{
    pd_socket *guest = pair->guest, *outside = pair->outside;
    do {
        if (!hold)
            move(guest, outside, &pair->sent);
        move(outside, guest, &pair->received);
        pd_socket_flush(outside);
        pd_socket_flush(guest);
    } while ((!hold && can_move(guest, outside)) || can_move(outside, guest));
    pd_socket_trim(guest);
    pd_socket_trim(outside);

    if (guest->failed)
        return pass_on_failure(guest, outside, hold);
    if (outside->failed)
        return pass_on_failure(outside, guest, false);
    return guest->ended && outside->ended ? RELAY_FINISHED : RELAY_OPEN;
}
