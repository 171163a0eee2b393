#include "common/base/clock.h"

#include <errno.h>

static int64_t read_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t pd_monotonic_us(void)
{
    return read_us(CLOCK_MONOTONIC);
}

int64_t pd_monotonic_ms(void)
{
    return pd_monotonic_us() / 1000;
}

int64_t pd_wall_us(void)
{
    return read_us(CLOCK_REALTIME);
}

int64_t pd_wall_ms(void)
{
    return pd_wall_us() / 1000;
}

struct timespec pd_timespec_from_ms(int64_t milliseconds)
{
    return (struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000};
}

void pd_sleep_ms(int64_t milliseconds)
{
    struct timespec left = pd_timespec_from_ms(milliseconds);
    while (nanosleep(&left, &left) < 0 && errno == EINTR)
        continue;
}
