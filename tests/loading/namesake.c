/* Not the driver, but with names like its own. Each returns a number that identifies it. */
#pragma GCC visibility push(default)

#define NAMESAKES(X)                                                                               \
    X(cudnnCreate, 1) X(curl_easy_init, 2) X(cu, 3) X(cuInitExtra, 4) X(cuIni, 5) X(cuInit, 6)

#define DEFINE(name, number)                                                                       \
    int name(void)                                                                                 \
    {                                                                                              \
        return number;                                                                             \
    }
NAMESAKES(DEFINE)
