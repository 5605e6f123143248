/* Guards the unsafe functions that objects linked with -lcuda import. feedshim cannot export a name
 * that it does not know, so it points those objects' GOT entries at guards. That happens only under
 * a driver newer than DRIVER_KNOWN_VERSION: no other has such functions.
 *
 * Runs on the program's threads, which must hold no lock: it enters the dynamic loader. */
#ifndef FEEDSHIM_HOOKS_IMPORTS_H
#define FEEDSHIM_HOOKS_IMPORTS_H

/* At each cuInit, for the objects loaded so far. */
void imports_start(void);

/* Before an object's constructors; and at each dlsym, for an object that does not say when those
 * are due. Before imports_start it calls nothing. */
void imports_guard_new_objects(void);

#endif
