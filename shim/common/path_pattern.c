#include "common/path_pattern.h"

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/ranks.h"
#include "common/strbuf.h"

#define VARIABLE_NAME_SIZE 128

static void add_folder(struct strbuf *path, const char *folder)
{
    strbuf_put(path, folder);
    if (strcmp(folder, "/") != 0)
        strbuf_put(path, "/");
}

/* Adds the value of %h or %q{VAR}. It is never empty, has no slash and does not start with a dot,
 * so it cannot move the path into another folder. */
static void add_value(struct strbuf *path, const char *value)
{
    if (!value || !*value)
        value = "unset";
    for (const char *c = value; *c; c++) {
        if (*c == '/' || (unsigned char)*c < ' ' || *c == '\x7f' || (*c == '.' && c == value))
            strbuf_put(path, "_");
        else
            strbuf_append(path, c, 1);
    }
}

/* *cursor is at the q of %q{NAME}, and is left at the closing brace. */
static bool add_variable(struct strbuf *path, const char **cursor)
{
    if ((*cursor)[1] != '{')
        return false;
    const char *start = *cursor + 2;
    size_t length = strcspn(start, "{}%/= ");
    if (start[length] != '}' || length == 0 || length >= VARIABLE_NAME_SIZE)
        return false;

    char name[VARIABLE_NAME_SIZE];
    memcpy(name, start, length);
    name[length] = '\0';
    add_value(path, getenv(name));
    *cursor = start + length;
    return true;
}

static const char *add_pattern(struct strbuf *path, const char *pattern)
{
    for (const char *c = pattern; *c; c++) {
        if (*c != '%') {
            strbuf_append(path, c, 1);
            continue;
        }
        struct utsname host;
        switch (*++c) {
        case '%':
            strbuf_put(path, "%");
            break;
        case 'p':
            strbuf_print(path, "%d", getpid());
            break;
        case 'r':
            strbuf_print(path, "%d", ranks_own() < 0 ? 0 : ranks_own());
            break;
        case 'h':
            add_value(path, uname(&host) == 0 ? host.nodename : NULL);
            break;
        case 'q':
            if (!add_variable(path, &c))
                return "%q needs a variable's name in braces, as in %q{SLURM_JOB_ID}";
            break;
        default:
            return "a % must start %p, %h, %r, %q{VAR} or %%";
        }
    }
    return NULL;
}

const char *path_pattern_check(const char *pattern)
{
    if (!*pattern)
        return "the path is empty";
    if (pattern[strlen(pattern) - 1] == '/')
        return "it names a folder; add a file name, such as %h-%p";
    char nothing[1];
    struct strbuf discarded = strbuf_start(nothing, sizeof nothing);
    return add_pattern(&discarded, pattern);
}

/* Adds what the pattern is relative to, and moves *pattern past any "~/". */
static const char *add_base(struct strbuf *path, const char **pattern)
{
    if (strncmp(*pattern, "~/", 2) == 0) {
        const char *home = getenv("HOME");
        if (!home || home[0] != '/')
            return "it starts with ~/ but HOME is not an absolute path";
        add_folder(path, home);
        *pattern += 2;
    } else if (**pattern != '/') {
        char folder[PATH_MAX];
        if (!getcwd(folder, sizeof folder))
            return "it is relative and the working folder is gone";
        add_folder(path, folder);
    }
    return NULL;
}

const char *path_pattern_expand(const char *pattern, char *path, size_t size)
{
    int saved_errno = errno;
    struct strbuf out = strbuf_start(path, size);
    const char *problem = path_pattern_check(pattern);
    if (!problem)
        problem = add_base(&out, &pattern);
    if (!problem)
        problem = add_pattern(&out, pattern);
    if (!problem && out.overflowed)
        problem = "the path is too long";
    if (problem)
        path[0] = '\0';
    errno = saved_errno;
    return problem;
}

static int make_folder(const char *folder)
{
    if (mkdir(folder, 0777) == 0)
        return 0;
    /* On a read-only or foreign file system an existing folder need not give EEXIST. */
    int error = errno;
    struct stat status;
    if (stat(folder, &status) != 0)
        return error;
    return S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
}

int path_pattern_make_parents(const char *path)
{
    char folder[PATH_MAX];
    size_t length = strlen(path);
    if (length >= sizeof folder)
        return ENAMETOOLONG;
    memcpy(folder, path, length + 1);

    int saved_errno = errno;
    int error = 0;
    for (size_t i = 1; i < length && !error; i++) {
        if (folder[i] != '/')
            continue;
        folder[i] = '\0';
        error = make_folder(folder);
        folder[i] = '/';
    }
    errno = saved_errno;
    return error;
}
