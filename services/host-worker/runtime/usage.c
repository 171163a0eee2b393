#include "common/base/text.h"
#include "services/host-worker/pager/client/remote.h"
#include "services/host-worker/runtime/capture.h"
#include "services/host-worker/runtime/internal.h"

int vm_read_usage(const vm *machine, vm_usage *usage, pd_error *err)
{
    helper_request request = {.verb = HELPER_MEASURE};
    pd_text_copy(request.vm_id, sizeof request.vm_id, vm_id(machine));
    helper_reply reply;
    pager_usage disk;
    if (helper_ask_once(machine->rt, &request, &reply, err) < 0 ||
        pager_read_usage(machine->rt->pager, vm_file(vm_id(machine), PART_DISK).text, &disk, err) <
            0)
        return -1;
    *usage = (vm_usage){reply.usage.cpu_us, disk.written_bytes, reply.usage.network_bytes};
    return 0;
}
