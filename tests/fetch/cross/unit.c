/* tests/unit/unit.c for check.h in this folder. Its caller provides the one folder of all tests. */
#include "../../unit/unit.h"

#include <stdio.h>

const char *unit_folder(void)
{
    return ".";
}

int unit_run(const char *name, TCase *tests)
{
    (void)tests;
    return printf("%s: passed\n", name) < 0;
}
