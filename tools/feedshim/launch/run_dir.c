#include "launch/run_dir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "cli/cli.h"
#include "common/path_pattern.h"

int run_dir_try_writing(const char *folder)
{
    static const char content[32 << 10]; /* a large report */
    char *path = cli_format("%s/.probe", folder);
    FILE *file = fopen(path, "wxe");
    int error = file && fwrite(content, sizeof content, 1, file) == 1 ? 0 : errno;
    if (file && fclose(file) != 0)
        error = errno;
    unlink(path);
    free(path);
    return error;
}

static char *make_unique(const char *parent, bool is_private)
{
    char absolute[PATH_MAX];
    if (!realpath(parent, absolute))
        return NULL;
    char stamp[32];
    struct tm local;
    time_t now = time(NULL);
    strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", localtime_r(&now, &local));
    char *folder = cli_format("%s/feedshim-%s-XXXXXX", absolute, stamp);
    /* mkdtemp gives mode 0700. Only mkdir follows the umask, a default ACL and a setgid parent. */
    if (mkdtemp(folder) && (is_private || (rmdir(folder) == 0 && mkdir(folder, 0777) == 0))) {
        int error = run_dir_try_writing(folder);
        if (!error)
            return folder;
        rmdir(folder);
        errno = error;
    }
    free(folder);
    return NULL;
}

char *run_dir_make_temporary(void)
{
    const char *parents[] = {getenv("TMPDIR"), "/tmp", "/dev/shm"};
    for (size_t i = 0; i < sizeof parents / sizeof *parents; i++) {
        char *folder = parents[i] ? make_unique(parents[i], true) : NULL;
        if (folder)
            return folder;
    }
    cli_message("cannot make a temporary folder (set TMPDIR): %s", strerror(errno));
    return NULL;
}

char *run_dir_make_in(const char *parent)
{
    char *inside = cli_format("%s/.", parent);
    int error = *parent ? path_pattern_make_parents(inside) : ENOENT;
    free(inside);
    char *folder = error ? NULL : make_unique(parent, false);
    if (!folder)
        cli_message("cannot make a folder in '%s': %s", parent, strerror(error ? error : errno));
    return folder;
}

char *run_dir_first_report(const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return NULL;
    char *path = NULL;
    for (const struct dirent *entry; !path && (entry = readdir(listing));)
        if (fnmatch("*.json", entry->d_name, 0) == 0)
            path = cli_format("%s/%s", folder, entry->d_name);
    closedir(listing);
    return path;
}

bool run_dir_has_reports(const char *folder)
{
    char *path = run_dir_first_report(folder);
    bool found = path != NULL;
    free(path);
    return found;
}

void run_dir_remove(const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
    rmdir(folder);
}
