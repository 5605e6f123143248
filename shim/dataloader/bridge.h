/* Starts the DataLoader layer, which is the Python in this folder, and gives it the library's
 * settings and functions. Python calls those through ctypes, from any of its threads. No lock. */
#ifndef FEEDSHIM_DATALOADER_BRIDGE_H
#define FEEDSHIM_DATALOADER_BRIDGE_H

/* Once, after interpreter_start has found an interpreter. The main thread does the rest soon. */
void bridge_start(void);

#endif
