/* A file that is replaced by renaming a draft over it must stay as private as its owner made it.
 * These give the draft the old file's owner, group, mode and ACL. Any thread, no lock. */
#ifndef FEEDSHIM_COMMON_FILE_ACCESS_H
#define FEEDSHIM_COMMON_FILE_ACCESS_H

/* Creates `draft`, which must not exist, to replace `path`. If there is no file at `path`, the
 * umask decides. Returns a descriptor for reading and writing, or -1 with errno set. */
int file_access_create_draft(const char *draft, const char *path);

/* Gives an open draft the access of the file at `path`, if there is one. What cannot be carried
 * over makes the draft more private, never less. */
void file_access_copy(const char *path, int draft);

#endif
