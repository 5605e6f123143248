/* Preloaded, it gives a program more thread-local memory than the library's threads have stack. */
__attribute__((visibility("default"))) _Thread_local char large_thread_local[2 << 20];
