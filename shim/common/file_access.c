#include "common/file_access.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACL_NAME "system.posix_acl_access"
#define ACL_BYTES 1024 /* 127 entries */

/* Only root can give a file away, but anyone can choose among their own groups. */
static bool copy_owners(const struct stat *old, int draft)
{
    struct stat new;
    if (fstat(draft, &new) != 0)
        return false;
    return (new.st_uid != old->st_uid &&fchown(draft, old->st_uid, old->st_gid) == 0) ||
           new.st_gid == old->st_gid || fchown(draft, (uid_t)-1, old->st_gid) == 0;
}

/* Where the old file has no ACL, the draft loses the one that it may have got from its folder. */
static bool copy_acl(const char *path, int draft)
{
    char acl[ACL_BYTES];
    ssize_t size = getxattr(path, ACL_NAME, acl, sizeof acl);
    if (size > 0)
        return fsetxattr(draft, ACL_NAME, acl, (size_t)size, 0) == 0;
    if (errno == ENODATA && fremovexattr(draft, ACL_NAME) == 0)
        return true;
    return errno == ENODATA || errno == ENOTSUP;
}

void file_access_copy(const char *path, int draft)
{
    struct stat old;
    if (stat(path, &old) != 0 || !S_ISREG(old.st_mode))
        return;
    /* The group's bits also cap an ACL's entries. They must not pass to other people. */
    bool keeps_group = copy_owners(&old, draft) && copy_acl(path, draft);
    mode_t others_as_group = (old.st_mode & S_IRWXO) << 3;
    fchmod(draft, old.st_mode & (S_IRWXU | S_IRWXO | (keeps_group ? S_IRWXG : others_as_group)));
}

int file_access_create_draft(const char *draft, const char *path)
{
    /* Private from the start: a reader who opened it early would keep its descriptor. */
    bool replaces = access(path, F_OK) == 0;
    int descriptor = open(draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, replaces ? 0600 : 0666);
    if (descriptor >= 0 && replaces)
        file_access_copy(path, descriptor);
    return descriptor;
}
