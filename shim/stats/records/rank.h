/* This process's rank, which may become known only after cuInit: Lightning's first rank sets its
 * variables when training starts, and torch.multiprocessing.spawn sets none.
 * Written by the program's threads, and read by any; no lock. */
#ifndef FEEDSHIM_STATS_RECORDS_RANK_H
#define FEEDSHIM_STATS_RECORDS_RANK_H

/* Reads the launchers' variables, until they have told the rank for good. It calls getenv, which
 * the program's setenv could upset on one of feedshim's threads: so only on the program's. */
void rank_read_variables(void);

/* Once, right after interpreter_start: has the main thread ask PyTorch, if that is loaded. */
void rank_ask_python(void);

/* -1 outside a job of ranks. */
int rank_get(void);

#endif
