/* Fresh, private folders for the reports of one run. */
#ifndef FEEDSHIM_LAUNCH_RUN_DIR_H
#define FEEDSHIM_LAUNCH_RUN_DIR_H

#include <stdbool.h>

/* Both return an absolute path for the caller to free; or say why not and return NULL. */
char *folder_make_temporary(void);
char *folder_make_in(const char *parent); /* which is created if need be */

/* The path of some report in the folder, for the caller to free; or NULL. */
char *folder_first_report(const char *folder);
bool folder_has_reports(const char *folder);

/* With the files in it. */
void folder_remove(const char *folder);

#endif
