/* The load that the benchmark runs under: its CPUs, busy neighbours, and copies of itself. Each
 * such copy is a process, called a member. */
#ifndef FEEDSHIM_BENCH_CROWD_H
#define FEEDSHIM_BENCH_CROWD_H

#include <stdbool.h>
#include <stddef.h>

/* Zeroed memory that all members see. Before crowd_start. */
void *crowd_share(size_t bytes);

/* Applies --cores, --busy and --processes, before the driver starts. Returns in each member; a
 * supervisor, if one is needed, exits with their status instead. */
void crowd_start(void);

/* Waits for all members. */
void crowd_meet(void);

/* Whether this member is the one that prints. */
bool crowd_leads(void);

/* Calls `work` on consecutive pieces of [0, bytes) from several threads. These use all the CPUs
 * that the process began with, so set-up and checks stay quick under --cores. */
typedef bool crowd_work(const void *argument, size_t offset, size_t bytes);
bool crowd_split(crowd_work *work, const void *argument, size_t bytes);

#endif
