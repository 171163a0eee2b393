/* What a VMM that has been taken over could give the worker, and such a worker the root helper. */
#include <sys/sysmacros.h>

#include "common/json/json.h"
#include "services/host-worker/launch/protocol.h"
#include "services/host-worker/runtime/firecracker/api.h"
#include "services/host-worker/runtime/mappings.h"
#include "services/host-worker/runtime/qemu/qmp.h"
#include "tests/fuzz/support/fuzz.h"

static const vmm_link to_vmm = {.folder = -1, .exit_fd = -1, .deadline_ms = INT64_MAX};

static bool qemu(fuzz_bytes input, pd_arena *arena)
{
    (void)arena;
    pd_autoclose int peer = -1;
    pd_error err = {0};
    pd_auto(qmp) qmp *monitor = qmp_open(&to_vmm, fuzz_socket(input, &peer), &err);
    if (!monitor || qmp_execute(monitor, "cont", NULL, -1, &err) < 0 ||
        qmp_await_resume(monitor, &err) < 0 || qmp_await_migration(monitor, &err) < 0)
        return fuzz_refused(&err);
    require(fuzz_holds(input, "completed") || fuzz_holds(input, "\\u"));
    return true;
}

static bool firecracker(fuzz_bytes input, pd_arena *arena)
{
    (void)arena;
    pd_autoclose int peer = -1;
    pd_cleanup(firecracker_api_done) firecracker_api api = {&to_vmm, fuzz_socket(input, &peer)};
    pd_auto(json_t) json_t *document = NULL;
    pd_error err = {0};
    if (firecracker_api_get(&api, "/", &document, &err) == 0)
        return true;
    require(fuzz_is_one_line(err.message));
    return fuzz_refused(&err);
}

/* The text of /proc/PID/maps. The worker reads a guest's memory by what this finds. */
static bool maps(fuzz_bytes input, pd_arena *arena)
{
    const uint64_t size = 128 * PD_MIB;
    ram_mappings found;
    pd_error err = {0};
    if (ram_mappings_parse(fuzz_text(input, arena), makedev(0, 0x2a), size, &found, &err) < 0)
        return fuzz_refused(&err);
    uint64_t covered = 0;
    require(found.count <= MAX_RAM_MAPPINGS);
    for (const ram_mapping *each = found.each; each < found.each + found.count; each++) {
        require(each->offset == covered && each->length <= size - covered);
        require(each->address <= UINT64_MAX - each->length);
        covered += each->length;
    }
    require(covered == size);
    return true;
}

/* Root puts these ids into paths. */
static bool helper(fuzz_bytes input, pd_arena *arena)
{
    helper_request *request = pd_arena_new(arena, helper_request);
    if (input.length > 0)
        memcpy(request, input.data, PD_MIN(input.length, sizeof *request));
    pd_error err = {0};
    if (helper_request_check(request, sizeof *request, &err) < 0)
        return fuzz_refused(&err);
    require(!*request->snapshot_id || pd_text_is_name(request->snapshot_id, PD_ID_SIZE - 1));
    if (request->verb == HELPER_LAUNCH || request->verb >= HELPER_SUSPEND ||
        (request->verb == HELPER_OPEN && request->handle != HANDLE_MODULES))
        require(pd_text_is_name(request->vm_id, PD_ID_SIZE - 1));
    return true;
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    static const fuzz_mode modes[] = {
        {"qemu", qemu}, {"firecracker", firecracker}, {"maps", maps}, {"helper", helper}, {0}};
    return fuzz_choose(modes, input, arena);
}

FUZZ_PART("vmm", fuzz_one)
