/* The advice on a loop's own code whose gain can be predicted. Pure functions: any thread, no lock.
 */
#ifndef FEEDSHIM_REPORT_ADVICE_LOOP_H
#define FEEDSHIM_REPORT_ADVICE_LOOP_H

#include "report/advice.h"

void advise_on_loop(const struct adviser *adviser);

#endif
