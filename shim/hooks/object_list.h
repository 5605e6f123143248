/* dl_iterate_phdr, kept apart from fork. It holds the loader's list lock, which glibc does not
 * reset in a child, so a child forked meanwhile would hang in its first dlopen.
 *
 * Runs on the program's threads. No lock: a fork and a walk each wait for the other for at most a
 * second, since either may be waiting for something that the other's thread holds. */
#ifndef FEEDSHIM_HOOKS_OBJECT_LIST_H
#define FEEDSHIM_HOOKS_OBJECT_LIST_H

#include <link.h>

typedef int object_visitor(struct dl_phdr_info *object, size_t size, void *data);

/* As dl_iterate_phdr. */
int object_list_walk(object_visitor *visit, void *data);

#endif
