"""One kernel, a pause of so many seconds as for compilation, and then steps of a busy GPU."""

import sys
import time

import framework

framework.start()
framework.launch(10)
time.sleep(float(sys.argv[1]))  # tag: pause
for _ in range(int(sys.argv[2])):
    framework.launch(40_000)
    framework.item()
