/* Fresh folders (FEEDSHIM_RUN_DIR) in which the processes of one run save their reports. */
#ifndef FEEDSHIM_LAUNCH_RUN_DIR_H
#define FEEDSHIM_LAUNCH_RUN_DIR_H

#include <stdbool.h>

#include "common/options.h"

#define RUN_DIR_VARIABLE OPTION_PREFIX "RUN_DIR"

/* Both return an absolute path for the caller to free; or say why not and return NULL. */
char *run_dir_make_temporary(void);        /* for this user alone */
char *run_dir_make_in(const char *parent); /* by the umask; `parent` is created if need be */

/* 0 if the folder has room for a report, or else an error number. */
int run_dir_try_writing(const char *folder);

/* The path of some report in the folder, for the caller to free; or NULL. */
char *run_dir_first_report(const char *folder);
bool run_dir_has_reports(const char *folder);

/* Removes the folder and the files in it. */
void run_dir_remove(const char *folder);

#endif
