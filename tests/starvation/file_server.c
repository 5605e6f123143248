/* Preloaded, makes files behave as on a troubled server. With FILE_SERVER=hung no file can be put
 * in place; with any other value, the server's clock is that many seconds ahead. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

static const char *trouble(void)
{
    const char *value = getenv("FILE_SERVER");
    return value ? value : "";
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
EXPORTED int link(const char *from, const char *to)
{
    while (strcmp(trouble(), "hung") == 0)
        pause();
    return linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}

static int skewed(int folder, const char *path, struct stat *status, int flags)
{
    int result = fstatat(folder, path, status, flags);
    if (result == 0) {
        status->st_mtim.tv_sec += strtol(trouble(), NULL, 10);
        status->st_ctim.tv_sec += strtol(trouble(), NULL, 10);
    }
    return result;
}

EXPORTED int stat(const char *path, struct stat *status)
{
    return skewed(AT_FDCWD, path, status, 0);
}

EXPORTED int fstat(int descriptor, struct stat *status)
{
    return skewed(descriptor, "", status, AT_EMPTY_PATH);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
