#include "services/guest-agent/file/monitor.h"

#include <errno.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "common/base/lock.h"
#include "common/base/map.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "services/guest-agent/file/actor.h"
#include "services/guest-agent/file/walk.h"

#define EVENT(name) PADDOCK__V1__FILE_EVENT_TYPE__FILE_EVENT_TYPE_##name
#define MAX_KEPT PD_MIB
#define WATCHED                                                                                    \
    (IN_CREATE | IN_MODIFY | IN_DELETE | IN_MOVE | IN_ATTRIB | IN_MOVE_SELF | IN_ONLYDIR |         \
     IN_EXCL_UNLINK)
enum { READ_SIZE = 16 * 1024, READS_PER_COLLECT = 8 };

struct directory {
    int number; /* inotify's */
    char *path;
};

struct monitor {
    atomic_uint references;
    pd_monitor lock;
    int fd;
    char *root;
    int root_number;
    bool recursive;
    bool describe_files;
    pd_arena arena;
    struct accounts accounts;
    pd_map directories; /* by their number, as text */
    pd_buffer kept;
    bool overflowed;
    pd_error ended;
};

struct key {
    char text[16];
};

static struct key key_of(int number)
{
    struct key key;
    pd_text_format(key.text, sizeof key.text, "%d", number);
    return key;
}

static void directory_free(void *value)
{
    struct directory *directory = value;
    if (directory)
        free(directory->path);
    free(directory);
}

/* Encoded messages that are joined read as one, with their repeated fields joined. */
static void keep(struct monitor *monitor, Paddock__V1__FileEventType type, const char *path)
{
    if (monitor->overflowed)
        return;
    pd_autoarena pd_arena arena = {0};
    FileEvent event = PADDOCK__V1__FILE_EVENT__INIT;
    event.type = monitor->kept.length < MAX_KEPT ? type : EVENT(OVERFLOW);
    monitor->overflowed = event.type == EVENT(OVERFLOW);
    if (!monitor->overflowed) {
        const char *below = path + strlen(monitor->root);
        event.path = pd_bytes_of(below + (below[0] == '/'));
        if (monitor->describe_files && type != EVENT(REMOVED) && type != EVENT(MOVED))
            event.file = file_describe(&monitor->accounts, path, &arena, NULL);
    }
    WatchFilesResponse response = PADDOCK__V1__WATCH_FILES_RESPONSE__INIT;
    response.events = &(FileEvent *){&event};
    response.n_events = 1;
    pd_message_encode(&response.base, &monitor->kept);
}

/* Returns the directory's number. */
static int add_directory(struct monitor *monitor, const char *path, uint32_t flags, pd_error *err)
{
    int number = inotify_add_watch(monitor->fd, path, WATCHED | flags);
    if (number < 0 && errno == ENOSPC)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED,
                       "too many directories are watched; watch a smaller tree");
    if (number < 0)
        return file_fail(err, errno, "watch", path);
    struct directory *directory = pd_new(struct directory);
    *directory = (struct directory){number, pd_strdup(path)};
    directory_free(pd_map_put(&monitor->directories, key_of(number).text, directory));
    return number;
}

/* 1 if it is watched now, 0 if it has gone again or cannot be read. */
static int add_subdirectory(struct monitor *monitor, const char *path, pd_error *err)
{
    if (add_directory(monitor, path, IN_DONT_FOLLOW, err) >= 0)
        return 1;
    return err->code == PD_RESOURCE_EXHAUSTED ? -1 : 0;
}

/* Watches all directories below `path`. With `announce`, what is there counts as created, since it
 * may have come before the watch did. */
static int add_below(struct monitor *monitor, const char *path, bool announce, pd_error *err)
{
    pd_cleanup(walk_done) struct walk walk = {0};
    if (walk_begin(&walk, path, NULL) < 0)
        return 0;
    for (const char *entry; (entry = walk_next(&walk));) {
        if (announce)
            keep(monitor, EVENT(CREATED), entry);
        int added = walk.is_directory ? add_subdirectory(monitor, entry, err) : 0;
        if (added < 0 || (added && walk_enter(&walk, err) < 0))
            return -1;
    }
    return 0;
}

static void remove_tree(struct monitor *monitor, const char *path)
{
    pd_autofree void **directories = pd_map_values(&monitor->directories);
    for (void **each = directories; *each; each++) {
        const struct directory *directory = *each;
        const char *rest = pd_text_after(directory->path, path);
        if (rest && (rest[0] == '\0' || rest[0] == '/')) {
            inotify_rm_watch(monitor->fd, directory->number);
            directory_free(pd_map_remove(&monitor->directories, key_of(directory->number).text));
        }
    }
}

static Paddock__V1__FileEventType type_of(uint32_t mask)
{
    if (mask & (IN_CREATE | IN_MOVED_TO))
        return EVENT(CREATED);
    if (mask & IN_MODIFY)
        return EVENT(WRITTEN);
    if (mask & IN_DELETE)
        return EVENT(REMOVED);
    return mask & IN_MOVED_FROM ? EVENT(MOVED) : EVENT(ATTRIBUTES_CHANGED);
}

static int take_change(struct monitor *monitor, const char *parent,
                       const struct inotify_event *event, pd_error *err)
{
    pd_autofree char *path = pd_format("%s/%s", parent[1] ? parent : "", event->name);
    keep(monitor, type_of(event->mask), path);
    if (!monitor->recursive || !(event->mask & IN_ISDIR))
        return 0;
    if (event->mask & IN_MOVED_FROM)
        remove_tree(monitor, path);
    int added = event->mask & (IN_CREATE | IN_MOVED_TO) ? add_subdirectory(monitor, path, err) : 0;
    return added <= 0 ? added : add_below(monitor, path, event->mask & IN_CREATE, err);
}

/* An unfinished upload, which the kernel calls "#<inode>" while it has no name. */
static bool is_of_upload(const struct inotify_event *event)
{
    uint64_t inode;
    if ((event->mask & IN_ATTRIB) && event->name[0] == '#')
        return pd_parse_unsigned(event->name + 1, UINT64_MAX, &inode, NULL) == 0;
    return pd_text_after(event->name, TEMPORARY_PREFIX);
}

static int take_event(struct monitor *monitor, const struct inotify_event *event, pd_error *err)
{
    if (event->mask & IN_Q_OVERFLOW) {
        keep(monitor, EVENT(OVERFLOW), NULL);
        return monitor->recursive ? add_below(monitor, monitor->root, false, err) : 0;
    }
    if (event->wd == monitor->root_number && (event->mask & (IN_IGNORED | IN_MOVE_SELF)))
        return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_FILE_NOT_FOUND,
                              "the watched directory '%s' was removed or moved", monitor->root);
    if (event->mask & IN_IGNORED)
        directory_free(pd_map_remove(&monitor->directories, key_of(event->wd).text));
    const struct directory *parent = pd_map_get(&monitor->directories, key_of(event->wd).text);
    if (!parent || event->len == 0 || is_of_upload(event))
        return 0;
    return take_change(monitor, parent->path, event, err);
}

static int read_events(struct monitor *monitor, pd_error *err)
{
    alignas(struct inotify_event) char bytes[READ_SIZE];
    for (int i = 0; i < READS_PER_COLLECT; i++) {
        ssize_t length = read(monitor->fd, bytes, sizeof bytes);
        if (length <= 0)
            break;
        for (const char *at = bytes; at < bytes + length;) {
            const struct inotify_event *event = (const struct inotify_event *)at;
            if (take_event(monitor, event, err) < 0)
                return -1;
            at += sizeof *event + event->len;
        }
    }
    return 0;
}

int monitor_collect(struct monitor *monitor, pd_buffer *events, pd_error *err)
{
    PD_LOCK(&monitor->lock);
    pd_error cause;
    if (monitor->ended.code == PD_OK && read_events(monitor, &cause) < 0)
        monitor->ended = cause;
    if (events) {
        *events = pd_buffer_take(&monitor->kept);
        monitor->overflowed = false;
    }
    if (monitor->ended.code != PD_OK && (!events || events->length == 0))
        return pd_fail_with(err, &monitor->ended);
    return 0;
}

static int start(struct monitor *monitor, pd_error *err)
{
    monitor->fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (monitor->fd < 0)
        return pd_fail_errno(err, errno, "cannot start another watch");
    if (monitor->describe_files)
        monitor->accounts = accounts_load(&monitor->arena);
    monitor->root_number = add_directory(monitor, monitor->root, 0, err);
    if (monitor->root_number < 0)
        return -1;
    return monitor->recursive ? add_below(monitor, monitor->root, false, err) : 0;
}

struct monitor *monitor_new(const char *path, bool recursive, bool describe_files, pd_error *err)
{
    struct monitor *monitor = monitor_ref(pd_new(struct monitor));
    pd_monitor_init(&monitor->lock);
    monitor->root = pd_arena_strdup(&monitor->arena, path);
    monitor->recursive = recursive;
    monitor->describe_files = describe_files;
    if (start(monitor, err) < 0)
        monitor_unref(pd_take(monitor));
    return monitor;
}

struct monitor *monitor_ref(struct monitor *monitor)
{
    monitor->references++;
    return monitor;
}

void monitor_unref(struct monitor *monitor)
{
    if (--monitor->references > 0)
        return;
    pd_close(&monitor->fd);
    pd_map_done(&monitor->directories, directory_free);
    pd_buffer_done(&monitor->kept);
    pd_arena_done(&monitor->arena);
    pd_monitor_done(&monitor->lock);
    free(monitor);
}

int monitor_fd(const struct monitor *monitor)
{
    return monitor->fd;
}
