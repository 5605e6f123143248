"""One kernel, a long pause as for compilation, and then a GPU that is always busy."""

import time

import framework

framework.start()
framework.launch(10)
time.sleep(1.5)
for _ in range(40):
    framework.launch(40_000)
    framework.item()
