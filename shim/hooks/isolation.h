/* Libraries that are opened with RTLD_DEEPBIND or dlmopen bind to the C library's dlsym and to the
 * driver's own functions, not to feedshim's exports. Their host functions and graph captures would
 * go unseen. So their GOT entries are pointed at feedshim before their constructors run, and where
 * that cannot be done, feedshim stands down.
 *
 * Runs on the thread that opens the library, perhaps before CUDA is in use, and enters the dynamic
 * loader. No lock of its own. */
#ifndef FEEDSHIM_HOOKS_ISOLATION_H
#define FEEDSHIM_HOOKS_ISOLATION_H

/* This thread is about to open a library with RTLD_DEEPBIND. */
void isolation_expect_deep_binding(void);

/* This thread is about to open `file` in another namespace, for the code at `caller`. */
void isolation_note_namespace(const char *file, const void *caller);

/* The first is for when the loader has relocated what this thread opens, and is about to run
 * constructors. The second is for the thread's next call of the loader, in case that never came.
 * Unless a deep binding is expected, they call nothing. */
void isolation_hook_new_objects(void);
void isolation_check_missed_objects(void);

/* At each cuInit. Stands down for a library that was opened before, when it was not yet known that
 * the process uses CUDA. */
void isolation_start(void);

#endif
