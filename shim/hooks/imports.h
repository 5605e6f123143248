/* Guards the unsafe functions that objects linked with -lcuda import. feedshim cannot export a name
 * that it does not know, so it points those objects' GOT entries at guards. That happens only under
 * a driver newer than DRIVER_KNOWN_VERSION: no other has such functions.
 *
 * Runs on the program's threads, which must hold no lock: it enters the dynamic loader.
 * LOCK_DRIVER_TABLE is held while a read-only page is writable. */
#ifndef FEEDSHIM_HOOKS_IMPORTS_H
#define FEEDSHIM_HOOKS_IMPORTS_H

/* At each cuInit, for the objects loaded so far. */
void imports_start(void);

/* At each dlsym, which is how a program reaches a plugin that it has just opened. Before
 * imports_start it calls nothing. */
void imports_guard_new_objects(void);

#endif
