/* Snapshots (core/snapshot.h) in the folder that the runner has chosen. A program's first run
 * leaves an empty file there, and only its second a snapshot, since many programs run only once. */
#pragma once

/* Comes before the program is loaded from that descriptor. */
void snapshot_files_start(int program);
/* For the new cache with which a process begins to have threads. It needs the lock. */
void snapshot_files_load(void);
/* For when the process is about to lose its cache. It takes the lock itself. */
void snapshot_files_save(void);
