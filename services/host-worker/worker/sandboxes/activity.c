#include "services/host-worker/worker/sandboxes/activity.h"

activity activity_start(int64_t now_ms)
{
    return (activity){.active_ms = now_ms, .changed = true};
}

void activity_call_began(activity *self)
{
    self->open_calls++;
    self->called = self->changed = true;
}

void activity_call_ended(activity *self)
{
    self->open_calls -= self->open_calls > 0;
    self->called = self->changed = true;
}

static bool has_worked(const activity *self, const vm_usage *usage, int64_t now_ms)
{
    uint64_t allowed_cpu_us = (uint64_t)(now_ms - self->sampled_ms) * 1000 * IDLE_CPU_PERCENT / 100;
    return self->sampled_ms == 0 || self->called || self->open_calls > 0 ||
           usage->disk_written_bytes != self->usage.disk_written_bytes ||
           usage->network_bytes != self->usage.network_bytes ||
           usage->cpu_us - self->usage.cpu_us > allowed_cpu_us;
}

void activity_sample(activity *self, const vm_usage *usage, int64_t now_ms)
{
    if (has_worked(self, usage, now_ms)) {
        self->active_ms = now_ms;
        self->changed = true;
    }
    self->usage = *usage;
    self->sampled_ms = now_ms;
    self->called = false;
}

int64_t activity_idle_ms(const activity *self)
{
    return self->called || self->open_calls > 0 ? 0 : PD_MAX(self->sampled_ms - self->active_ms, 0);
}
