/* The ratio of two variants' total times over rounds in which they took turns, and its margin. */
#ifndef FEEDSHIM_BENCH_RATIO_H
#define FEEDSHIM_BENCH_RATIO_H

struct ratio {
    unsigned rounds;
    double top, bottom;
    double top_squares, bottom_squares, products;
};

void ratio_add(struct ratio *ratio, double top, double bottom);

static inline double ratio_value(const struct ratio *ratio)
{
    return ratio->top / ratio->bottom;
}

/* Half the width of the value's 95% confidence interval; infinite after a single round. */
double ratio_margin(const struct ratio *ratio);

#endif
