#include "launch/preload.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"
#include "common/hash.h"

#define LIBRARY_NAME "libfeedshim.so"
#define SEPARATORS " :"

/* The loader splits LD_PRELOAD at spaces and colons, expands $LIB and the like, and has no way
 * to quote either. */
static bool loader_accepts(const char *path)
{
    return path[0] == '/' && !strpbrk(path, SEPARATORS "$\n");
}

static char *find_library(void)
{
    static const char *const places[] = {".", "../lib"}; /* a build folder; an installed tree */
    char folder[PATH_MAX];
    if (!realpath("/proc/self/exe", folder)) {
        cli_message("cannot find my own path through /proc/self/exe: %s", strerror(errno));
        return NULL;
    }
    *strrchr(folder, '/') = '\0';
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        char *candidate = cli_format("%s/%s/" LIBRARY_NAME, folder, places[i]);
        char *library = access(candidate, R_OK) == 0 ? realpath(candidate, NULL) : NULL;
        free(candidate);
        if (library)
            return library;
    }
    cli_message("cannot find " LIBRARY_NAME " in %s or %s/../lib", folder, folder);
    return NULL;
}

/* Anyone who can write to the folder could swap the link for a library of their own. */
static bool make_private_folder(const char *path)
{
    struct stat status;
    mkdir(path, 0700);
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

static bool link_points_to(const char *link, const char *library)
{
    char target[PATH_MAX];
    return realpath(link, target) && strcmp(target, library) == 0;
}

/* The link is never removed: the job may outlive this process, and users save the output of
 * `feedshim path` in scripts. */
static char *link_under(const char *base, const char *library)
{
    if (!base || !loader_accepts(base))
        return NULL;
    char *folder = cli_format("%s/feedshim-%u", base, (unsigned)geteuid());
    char *link = cli_format("%s/%016" PRIx64 "-" LIBRARY_NAME, folder,
                            hash_bytes(HASH_START, library, strlen(library)));
    mkdir(base, 0700);
    bool linked = make_private_folder(folder) && (symlink(library, link) == 0 || errno == EEXIST) &&
                  link_points_to(link, library);
    free(folder);
    if (linked)
        return link;
    free(link);
    return NULL;
}

/* Home comes first because a cluster's nodes share it. */
static char *link_to(const char *library)
{
    const char *home = getenv("HOME");
    char *cache = home ? cli_format("%s/.cache", home) : NULL;
    const char *bases[] = {getenv("XDG_CACHE_HOME"), cache, getenv("TMPDIR"), "/tmp"};
    char *link = NULL;
    for (size_t i = 0; !link && i < sizeof bases / sizeof *bases; i++)
        link = link_under(bases[i], library);
    free(cache);
    if (!link)
        cli_message("LD_PRELOAD cannot hold the path '%s', and there is no place for a link to "
                    "it: set XDG_CACHE_HOME to a writable folder without spaces or colons",
                    library);
    return link;
}

char *preload_path(void)
{
    char *library = find_library();
    if (!library || loader_accepts(library))
        return library;
    char *link = link_to(library);
    free(library);
    return link;
}

static bool is_feedshim(const char *entry)
{
    size_t length = strlen(entry);
    return length >= strlen(LIBRARY_NAME) &&
           strcmp(entry + length - strlen(LIBRARY_NAME), LIBRARY_NAME) == 0;
}

static bool append_entry(const char *entry)
{
    const char *before = getenv("LD_PRELOAD");
    char *list = before ? cli_format("%s:%s", before, entry) : cli_format("%s", entry);
    bool set = setenv("LD_PRELOAD", list, 1) == 0;
    if (!set)
        cli_message("cannot set LD_PRELOAD: %s", strerror(errno));
    free(list);
    return set;
}

bool preload_remove(void)
{
    const char *before = getenv("LD_PRELOAD");
    char *list = cli_format("%s", before ? before : "");
    unsetenv("LD_PRELOAD");
    bool kept = true;
    for (char *entry = strtok(list, SEPARATORS); entry && kept; entry = strtok(NULL, SEPARATORS))
        kept = is_feedshim(entry) || append_entry(entry);
    free(list);
    return kept;
}

/* The library goes last, because a sanitizer's runtime insists on being first. */
bool preload_add(void)
{
    char *library = preload_path();
    bool added = library && preload_remove() && append_entry(library);
    free(library);
    return added;
}
