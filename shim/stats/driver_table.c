#include "driver/driver.h"

/* Lets the library link until shim/driver defines the table. */
__attribute__((weak)) struct driver_table driver;
