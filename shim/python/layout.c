#include "python/layout.h"

#include <stdlib.h>
#include <string.h>

/* clang-format off */
static const struct python_layout layouts[] = {
    /*   interpreter          thread              frame             code                      string */
    {9,  {8, 816, 72, 96},    {176, 24, 0, 0},    {32, 24, 104, 0}, {104, 112, 40, 120, 0},   {48, 72}},
    {10, {8, 816, 68, 96},    {176, 24, 0, 0},    {32, 24, 96, 0},  {104, 112, 40, 120, 0},   {48, 72}},
    {11, {16, 848, 100, 128}, {152, 56, 160, 0},  {32, 48, 56, 0},  {112, 128, 72, 136, 184}, {48, 72}},
    {12, {72, 312, 368, 384}, {136, 56, 144, 0},  {0, 8, 56, 70},   {112, 128, 68, 136, 192}, {40, 56}},
    {13, {7344, 7600, 0, 0},  {152, 72, 160, 0},  {0, 8, 56, 70},   {112, 128, 68, 136, 200}, {40, 56}},
    {14, {7344, 7600, 0, 0},  {152, 72, 160, 0},  {0, 8, 56, 74},   {112, 128, 68, 136, 208}, {40, 56}},
    {15, {7336, 7512, 0, 0},  {176, 72, 184, 80}, {0, 8, 56, 74},   {112, 128, 68, 136, 208}, {40, 56}},
};
/* clang-format on */

const struct python_layout *python_layout_of(const char *version)
{
    if (strncmp(version, "3.", 2) != 0 || strstr(version, "free-threading"))
        return NULL;
    unsigned long minor = strtoul(version + 2, NULL, 10);
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
        if (layouts[i].minor == minor)
            return &layouts[i];
    return NULL;
}
