/* Starts the DataLoader layer, which is the Python in this folder, and gives it the library's
 * functions. Python calls those through ctypes, from any of its threads. No lock. */
#ifndef FEEDSHIM_DATALOADER_BRIDGE_H
#define FEEDSHIM_DATALOADER_BRIDGE_H

/* Once, after interpreter_start has found an interpreter. The main thread does the rest soon. */
void bridge_start(void);

/* Exported for remote.py, which calls it with the GIL in a process that never calls cuInit, such as
 * a spawned worker. Makes the layer's package importable there, unless the library has been
 * replaced by another version since the sender started. */
int feedshim_load_python(const char *version);

#endif
