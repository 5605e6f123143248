"""A job that prints the name of each signal that it gets, and exits after SIGRTMAX.

SIGRTMAX is delivered last, so nothing sent before it is missed.
"""

import os
import signal

WATCHED = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGCONT}
WATCHED |= {signal.SIGRTMIN, signal.SIGRTMAX}

signal.pthread_sigmask(signal.SIG_BLOCK, WATCHED)
print(os.getpid(), flush=True)
while (number := signal.sigwait(WATCHED)) != signal.SIGRTMAX:
    print(signal.Signals(number).name, flush=True)
