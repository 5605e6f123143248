/* feedshim path: prints the library's path, for LD_PRELOAD. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "commands.h"
#include "launch/preload.h"

static const char help[] =
    "Usage: feedshim path\n\n"
    "Prints a path to libfeedshim.so that LD_PRELOAD can hold:\n\n"
    "  LD_PRELOAD=$(feedshim path) python train.py\n\n"
    "If the library's own path has a space, a colon or a dollar sign, this is a link to it.\n";

int path_main(int argc, char **argv)
{
    if (argc > 1)
        return cli_help_or_refuse(argv, help);
    char *library = preload_path();
    if (!library)
        return EXIT_FAILURE;
    puts(library);
    free(library);
    return EXIT_SUCCESS;
}
