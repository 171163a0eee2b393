#include "tests/fuzz/support/fuzz.h"

#include <libgen.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/file.h"

enum { MAX_PIECE = 13, FEW_PIECES_FROM = 4096, MAX_PARTS = 15 };

static fuzz_mode parts[MAX_PARTS + 1];
static pd_error last_refusal;

void fuzz_add_part(fuzz_mode part)
{
    static size_t count;
    require(count < MAX_PARTS);
    parts[count++] = part;
}

const fuzz_mode *fuzz_parts(void)
{
    return parts;
}

bool fuzz_run(const uint8_t *data, size_t length)
{
    *last_refusal.message = '\0';
    pd_autoarena pd_arena arena = {0};
    return fuzz_choose(parts, (fuzz_bytes){data, length}, &arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length)
{
    fuzz_run(data, length);
    return 0;
}

bool fuzz_refused(const pd_error *err)
{
    require(err->code > PD_OK && err->code <= PD_UNAUTHENTICATED);
    require(*err->message && pd_utf8_valid(err->message, strlen(err->message)));
    last_refusal = *err;
    return false;
}

const char *fuzz_last_refusal(void)
{
    return last_refusal.message;
}

bool fuzz_choose(const fuzz_mode *modes, fuzz_bytes input, pd_arena *arena)
{
    const char *name = fuzz_line(&input, arena);
    for (; modes->name; modes++)
        if (strcmp(modes->name, name) == 0)
            return modes->run(input, arena);
    return false;
}

fuzz_bytes fuzz_take(fuzz_bytes *rest, size_t most)
{
    fuzz_bytes taken = {rest->data, PD_MIN(most, rest->length)};
    if (taken.length)
        *rest = (fuzz_bytes){rest->data + taken.length, rest->length - taken.length};
    return taken;
}

uint8_t fuzz_byte(fuzz_bytes *rest)
{
    return rest->length ? *fuzz_take(rest, 1).data : 0;
}

static const uint8_t *find(fuzz_bytes bytes, const char *text)
{
    return bytes.length ? memmem(bytes.data, bytes.length, text, strlen(text)) : NULL;
}

static fuzz_bytes take_until(fuzz_bytes *rest, const char *end)
{
    const uint8_t *found = find(*rest, end);
    fuzz_bytes taken = fuzz_take(rest, found ? (size_t)(found - rest->data) : rest->length);
    fuzz_take(rest, strlen(end));
    return taken;
}

char *fuzz_line(fuzz_bytes *rest, pd_arena *arena)
{
    return fuzz_text(take_until(rest, "\n"), arena);
}

fuzz_bytes fuzz_part(fuzz_bytes *rest)
{
    return take_until(rest, "\n%%\n");
}

fuzz_bytes fuzz_piece(fuzz_bytes *rest, bool whole)
{
    if (whole || rest->length == 0)
        return fuzz_take(rest, rest->length);
    size_t most = rest->length < FEW_PIECES_FROM ? MAX_PIECE : FEW_PIECES_FROM;
    return fuzz_take(rest, 1 + (rest->data[0] + rest->length) % most);
}

char *fuzz_text(fuzz_bytes bytes, pd_arena *arena)
{
    size_t length = bytes.length ? strnlen((const char *)bytes.data, bytes.length) : 0;
    return pd_arena_copy(arena, bytes.data, length);
}

pd_buffer fuzz_buffer(fuzz_bytes bytes)
{
    pd_buffer buffer = {0};
    pd_buffer_append(&buffer, bytes.data, bytes.length);
    require(buffer.capacity == bytes.length);
    return buffer;
}

fuzz_bytes fuzz_view(const pd_buffer *buffer)
{
    return (fuzz_bytes){buffer->data, buffer->length};
}

bool fuzz_equal(fuzz_bytes a, fuzz_bytes b)
{
    return a.length == b.length && (a.length == 0 || memcmp(a.data, b.data, a.length) == 0);
}

bool fuzz_holds(fuzz_bytes bytes, const char *text)
{
    return find(bytes, text) != NULL;
}

int fuzz_file(fuzz_bytes contents)
{
    int fd = memfd_create("fuzz", MFD_CLOEXEC);
    require(fd >= 0 && pd_write_all(fd, contents.data, contents.length, NULL) == 0);
    require(lseek(fd, 0, SEEK_SET) == 0);
    return fd;
}

char *fuzz_path(int fd, pd_arena *arena)
{
    return pd_arena_format(arena, "/proc/self/fd/%d", fd);
}

int fuzz_socket(fuzz_bytes contents, int *peer)
{
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) == 0);
    require(write(ends[1], contents.data, contents.length) >= 0 && shutdown(ends[1], SHUT_WR) == 0);
    *peer = ends[1];
    return ends[0];
}

fuzz_folder fuzz_folder_new(void)
{
    fuzz_folder folder = {"/dev/shm/paddock-fuzz-XXXXXX"};
    require(mkdtemp(folder.path));
    folder.fd = open(folder.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    require(folder.fd >= 0);
    return folder;
}

void fuzz_folder_done(fuzz_folder *folder)
{
    pd_close(&folder->fd);
    require(pd_tree_remove(AT_FDCWD, folder->path, NULL) == 0);
}

void fuzz_folder_put(const fuzz_folder *folder, const char *name, fuzz_bytes contents)
{
    pd_autofree char *path = pd_format("%s/%s", folder->path, name);
    require(pd_directory_make(dirname(path), 0700, NULL) == 0);
    require(pd_file_replace(folder->fd, name, contents.data, contents.length, 0600, false, NULL) ==
            0);
}

bool fuzz_is_one_line(const char *text)
{
    for (; *text; text++)
        if (((unsigned char)*text < ' ' && *text != '\t') || *text == '\x7f')
            return false;
    return true;
}

bool fuzz_is_clean_path(const char *path)
{
    for (path += *path == '/';; path++) {
        size_t length = strcspn(path, "/");
        if (length <= 2 && strncmp(path, "..", length) == 0)
            return false;
        path += length;
        if (!*path)
            return true;
    }
}
