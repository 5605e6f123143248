/* Stands in for an MPI library in which a rank waits for the others. */
#include <stdlib.h>
#include <unistd.h>

__attribute__((visibility("default"))) void MPI_Barrier(void)
{
    if (usleep(30000) != 0)
        abort();
}
