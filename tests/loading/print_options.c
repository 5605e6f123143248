/* Prints the option table as the rows of docs/options.md. */
#include <stdio.h>

#include "common/options.h"

int main(void)
{
    for (const struct option_row *row = option_rows; row < option_rows + option_row_count; row++) {
        if (row->type == OPTION_TYPE_INTERNAL)
            continue;
        printf("| `%s` | `", row->name);
        for (const char *c = option_syntax(row); *c; c++)
            if (*c == '|')
                fputs("`, `", stdout);
            else
                putchar(*c);
        printf("` | `%s` | %s |\n", row->default_text, row->help);
    }
    return 0;
}
