/* A backup's SHA256SUMS, and after "%%" its backup.json. No name may lead out of the folder. */
#include "cli/backup/folder.h"
#include "tests/fuzz/support/fuzz.h"

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    fuzz_autofolder fuzz_folder folder = fuzz_folder_new();
    fuzz_folder_put(&folder, "SHA256SUMS", fuzz_part(&input));
    fuzz_folder_put(&folder, "backup.json", input);
    pd_cleanup(backup_close) backup opened = {0};
    pd_error err = {0};
    if (backup_open(&opened, folder.path, NULL, &err) < 0)
        return fuzz_refused(&err);
    require(opened.time);
    pd_autofree backup_file **files = backup_list(&opened, "");
    for (backup_file **file = files; *file; file++) {
        pd_autofree char *path = backup_path(&opened, (*file)->name);
        const char *inside = pd_text_after(path, folder.path);
        require(inside && !strstr(pd_arena_format(arena, "%s/", inside), "/../"));
        require(strspn((*file)->digest, "0123456789abcdef") == sizeof(*file)->digest - 1);
    }
    return true;
}

FUZZ_PART("backup_folder", fuzz_one)
