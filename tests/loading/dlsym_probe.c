/* Runs its arguments as steps and prints what each one observes:
 *   open:FILE, global:FILE  dlopen it, RTLD_LOCAL or RTLD_GLOBAL, and use its handle from now on
 *   default, next, self     use RTLD_DEFAULT, RTLD_NEXT or dlopen(NULL) from now on
 *   close                   dlclose the handle
 *   find:NAME               whether dlsym finds it, with errno and dlerror
 *   call:NAME               its result
 *   race:NAME               the least and greatest result over eight threads' look-ups and calls
 *   plugin:NAME             whether the open plugin finds it */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define THREADS 8
#define ROUNDS 200

static void *handle = RTLD_DEFAULT;
static pthread_barrier_t start;

static int call(const char *name)
{
    int (*function)(long) = (int (*)(long))dlsym(handle, name);
    return function ? function(0) : -1;
}

static void find(const char *name)
{
    dlopen("/no/such/file", RTLD_NOW); /* leaves an error that a success must clear */
    errno = EDOM;
    void *found = dlsym(handle, name);
    int errno_after = errno;
    const char *error = dlerror();
    printf("%s %s errno=%d dlerror=%s\n", name, found ? "found" : "missing", errno_after,
           error ? error : "none");
}

struct racer {
    pthread_t thread;
    const char *name;
    int results[ROUNDS];
};

static void *run_racer(void *argument)
{
    struct racer *racer = argument;
    pthread_barrier_wait(&start);
    for (int round = 0; round < ROUNDS; round++)
        racer->results[round] = call(racer->name);
    return NULL;
}

static void race(const char *name)
{
    static struct racer racers[THREADS];
    pthread_barrier_init(&start, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) {
        racers[i].name = name;
        if (pthread_create(&racers[i].thread, NULL, run_racer, &racers[i]) != 0)
            exit(EXIT_FAILURE);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(racers[i].thread, NULL);
    pthread_barrier_destroy(&start);

    int least = racers[0].results[0];
    int greatest = least;
    for (int i = 0; i < THREADS * ROUNDS; i++) {
        int result = racers[i / ROUNDS].results[i % ROUNDS];
        least = result < least ? result : least;
        greatest = result > greatest ? result : greatest;
    }
    printf("%s %d..%d\n", name, least, greatest);
}

static void ask_plugin(const char *name)
{
    void *found;
    ((void (*)(const char *, void **))dlsym(handle, "plugin_find"))(name, &found);
    printf("%s %s\n", name, found ? "found" : "missing");
}

static bool run_step(const char *step, const char *name)
{
    if (strcmp(step, "open") == 0 || strcmp(step, "self") == 0)
        return (handle = dlopen(name, RTLD_NOW | RTLD_LOCAL)) != NULL;
    if (strcmp(step, "global") == 0)
        return (handle = dlopen(name, RTLD_NOW | RTLD_GLOBAL)) != NULL;
    if (strcmp(step, "close") == 0)
        return handle && dlclose(handle) == 0;

    if (strcmp(step, "default") == 0)
        handle = RTLD_DEFAULT;
    else if (strcmp(step, "next") == 0)
        handle = RTLD_NEXT;
    else if (name && strcmp(step, "find") == 0)
        find(name);
    else if (name && strcmp(step, "call") == 0)
        printf("%s %d\n", name, call(name));
    else if (name && strcmp(step, "race") == 0)
        race(name);
    else if (name && strcmp(step, "plugin") == 0)
        ask_plugin(name);
    else
        return false;
    return true;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        char *name = argv[i];
        const char *step = strsep(&name, ":");
        if (!run_step(step, name)) {
            fprintf(stderr, "step %d (%s) failed: %s\n", i, step, dlerror());
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}
