/* Runs a function of the program that opens it, while the loader's lock is held. */
void plugin_constructing(void);

__attribute__((constructor)) static void construct(void)
{
    plugin_constructing();
}
