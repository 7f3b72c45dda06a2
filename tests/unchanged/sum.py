"""As sum.c."""

import os
import sys

with open(sys.argv[1]) as file:
    turns = int(file.read()) // 10
print(sum(i * i % 7 for i in range(turns)), os.cpu_count(), os.environ.get("HOME"))
