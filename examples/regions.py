"""Counts a whole calculation with a session, and its two parts as regions.

`tallyho stat --exact -- python3 regions.py` shows the instructions of each region.
"""

import tallyho


@tallyho.region("squares")
def squares(count: int) -> list[int]:
    return [number * number for number in range(count)]


with tallyho.Session("page-faults,PAPI_TOT_INS") as session:
    numbers = squares(100_000)
    with tallyho.region("sum"):
        total = sum(numbers)

print("the sum is", total)
for count in session.read():
    print(f"{count.event}: {count.reason if count.value is None else count.value}")
