/* For libFuzzer. Most changes to the lines that choose a part or a mode would only name none, so
 * the first line is always kept, and the second for half of the changes. */
#include <stdint.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    size_t kept = 0;
    for (unsigned line = 0; line <= seed % 2; line++) {
        const uint8_t *end = memchr(data + kept, '\n', size - kept);
        if (end && (size_t)(end + 1 - data) < room)
            kept = (size_t)(end + 1 - data);
    }
    return kept + LLVMFuzzerMutate(data + kept, size - kept, room - kept);
}
