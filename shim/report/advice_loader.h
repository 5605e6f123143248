/* The advice that follows from each loader's diagnosis. Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_ADVICE_LOADER_H
#define FEEDSHIM_REPORT_ADVICE_LOADER_H

#include "report/advice.h"

void advise_on_loaders(const struct adviser *adviser);

#endif
