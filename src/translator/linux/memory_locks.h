/* mlockall, for the program's memory alone. */
#pragma once

long memory_lock_all(int flags);
