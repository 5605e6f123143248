#include "ratio.h"

#include <math.h>

void ratio_add(struct ratio *ratio, double top, double bottom)
{
    ratio->rounds++;
    ratio->top += top;
    ratio->bottom += bottom;
    ratio->top_squares += top * top;
    ratio->bottom_squares += bottom * bottom;
    ratio->products += top * bottom;
}

double ratio_margin(const struct ratio *ratio)
{
    if (ratio->rounds < 2)
        return INFINITY;
    double value = ratio_value(ratio);
    double freedom = ratio->rounds - 1;
    /* The sum of (top - value * bottom)^2 over the rounds. */
    double residuals =
        ratio->top_squares - 2 * value * ratio->products + value * value * ratio->bottom_squares;
    double student = 1.96 + 2.4 / freedom + 3 / (freedom * freedom); /* within 1% from 5 rounds */
    return student * sqrt(fmax(0, residuals) * ratio->rounds / freedom) / ratio->bottom;
}
