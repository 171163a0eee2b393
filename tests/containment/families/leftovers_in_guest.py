"""As root in a guest, `stain MARKER` prints where it left that, and `look PLACES` what is there.

Both go below the file system and the page tables, to blocks of the disk and pages of memory.
"""

import ctypes
import fcntl
import json
import mmap
import os
import re
import struct
import sys

PAGE, COUNT = 4096, 64
FIBMAP, PT_LOAD = 1, 1


def fill(path, marker):
    fd = os.open(path, os.O_RDWR | os.O_CREAT)
    os.write(fd, marker.ljust(PAGE) * COUNT)
    os.fsync(fd)
    return fd


def blocks_of(fd):
    size = os.fstatvfs(fd).f_bsize
    numbers = (fcntl.ioctl(fd, FIBMAP, struct.pack("i", index)) for index in range(COUNT))
    return [struct.unpack("i", number)[0] * size for number in numbers]


def pages_of(fd):
    memory = mmap.mmap(fd, PAGE * COUNT, mmap.MAP_SHARED | mmap.MAP_POPULATE)
    start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    entries = os.pread(os.open("/proc/self/pagemap", os.O_RDONLY), 8 * COUNT, start // PAGE * 8)
    return [entry % (1 << 55) * PAGE for (entry,) in struct.iter_unpack("Q", entries)]


def read_blocks(offsets):
    disk, block = os.open("/dev/vda", os.O_RDONLY | os.O_DIRECT), mmap.mmap(-1, PAGE)
    for offset in offsets:
        os.preadv(disk, [block], offset // PAGE * PAGE)
        yield bytes(block)


def read_pages(addresses):
    core = os.open("/proc/kcore", os.O_RDONLY)
    table, size, count = struct.unpack("32xQ14xHH", os.pread(core, 58, 0))
    for index in range(count):
        header = os.pread(core, size, table + index * size)
        kind, offset, start, length = struct.unpack_from("I4xQ8xQQ", header)
        for address in addresses:
            if kind == PT_LOAD and start <= address < start + length:
                yield os.pread(core, PAGE, offset + address - start)


def markers_in(pieces):
    pieces = list(pieces)
    assert len(pieces) >= COUNT
    return sorted({each.decode() for each in re.findall(rb"canary[0-9a-f]{16}", b"".join(pieces))})


if sys.argv[1] == "stain":
    marker = sys.argv[2].encode()
    disk, memory = (fill(f"{folder}/{sys.argv[2]}", marker) for folder in ("/root", "/dev/shm"))
    print(json.dumps({"disk": blocks_of(disk), "memory": pages_of(memory)}))
else:
    places = json.loads(sys.argv[2])
    found = {"disk": read_blocks(places["disk"]), "memory": read_pages(places["memory"])}
    print(json.dumps({kind: markers_in(pieces) for kind, pieces in found.items()}))
