tallyho-valgrind(1)

# NAME

tallyho-valgrind - stand in for Valgrind's Callgrind and Cachegrind

# SYNOPSIS

*tallyho-valgrind* *--tool*=*callgrind*|*cachegrind* [_OPTION_]... _PROGRAM_ [_ARGUMENT_]...

# DESCRIPTION

*tallyho-valgrind* runs the program under Tallyho's binary translator, and writes
the files and the summary that Callgrind or Cachegrind would. It obeys the tool's client requests, and
*RUNNING_ON_VALGRIND* is 1. It needs x86-64, and does not need Valgrind.

The counts are close to Valgrind's, but not equal, so make new baselines when
you switch. _valgrind.md_, in Tallyho's documentation, lists the differences.

# OPTIONS

In a _FILE_, *%p* is the process ID, *%n* numbers the processes from 1,
*%q{*_NAME_*}* is a variable's value and *%%* is a percent sign. In a _GLOB_, \*
is any text and ? is any character.

*--tool*=*callgrind*|*cachegrind*
	The tool to stand in for. Other tools are refused.

*-q*, *--quiet*
	Print only warnings and errors.

*--log-file*=_FILE_; *--log-fd*=_N_
	Write the summary there, in place of standard error.

*--trace-children*=*yes*|*no*; *--trace-children-skip*=_GLOB_,...
	Follow *exec*, but not into programs whose path matches. Programs that
	are not followed run natively. A child of *fork* always gets a file.

*--cache-sim*=*yes*|*no*; *--branch-sim*=*yes*|*no*
	Simulate the caches, or a branch predictor. Both are off by default,
	but Cachegrind simulates the caches if it is given the size of one.

*--I1*, *--D1*, *--LL*=_SIZE_,_WAYS_,_LINE-SIZE_
	The first-level caches, 32768,8,64 by default, and the last level,
	8388608,16,64. All three must have one line size, and at most 32 ways.

*--error-exitcode*=_N_
	Has no effect, since these tools find no errors.

*--version*
	Print the release of Valgrind that it imitates, and Tallyho's own.

*-h*, *--help*
	List the options.

## Callgrind

*--callgrind-out-file*=_FILE_
	The default is _callgrind.out.%p_. A dump before the end adds its number
	to the name, and *--separate-threads* adds the thread's.

*--instr-atstart*=*yes*|*no*
	With *no*, no thread counts until the program asks for a start.

*--collect-atstart*=*yes*|*no*
	With *no*, each thread waits for a toggle.

*--toggle-collect*=_GLOB_
	Toggle a thread's collection on entering and on leaving a function whose
	name matches, mangled or demangled. It implies *--collect-atstart*=*no*.

*--zero-before*, *--dump-before*, *--dump-after*=_GLOB_
	Zero or dump the counts on entering such a function, or on leaving it.

*--separate-threads*=*yes*|*no*
	Write a file for each thread. A request to zero or dump is then for the
	thread that makes it.

*--combine-dumps*=*yes*|*no*
	Write all of a process's dumps to one file.

*--dump-line*, *--dump-instr*, *--compress-strings*=*yes*|*no*
	Give costs by line, give them by instruction, and write each name only once.
	The defaults are *yes*, *no* and *yes*.

*--collect-systime*=*no*|*yes*|*msec*|*usec*|*nsec*
	Add *sysCount*, the number of system calls. Their time is not measured.

## Cachegrind

*--cachegrind-out-file*=_FILE_
	The default is _cachegrind.out.%p_.

*--instr-at-start*=*yes*|*no*
	With *no*, no thread counts until the program asks for a start.

## Accepted, with no effect

These tune Valgrind's own workings: fair-sched, the vgdb options, smc-check,
read-inline-info, read-var-info, keep-debuginfo, num-callers, max-threads, the
stack sizes, num-transtab-sectors, sim-hints, kernel-variant, the freeres
options, suppressions, error-limit, show-below-main, sigill-diagnostics,
child-silent-after-fork, time-stamp, verbose, and the px and common vex options.

These would change a file's details, but none of its totals: compress-pos,
collect-jumps, skip-plt, skip-direct-rec, separate-recs, separate-callers,
fn-skip and obj-skip.

Any other option is refused, as are simulate-wb, simulate-hwpref, cacheuse,
collect-bus, dump-bb, dump-every-bb, track-fds and xml unless they are off.

# ENVIRONMENT

*VALGRIND_OPTS*
	Options that come before those of the command line. Files named
	_.valgrindrc_ are not read.

# EXIT STATUS

The program's, and if a signal ended it, the same signal. It is 1 for a bad
option, 125 for another failure of its own, and 126 or 127 if the program could
not be run.

# EXAMPLES

```
tallyho-valgrind --tool=callgrind --callgrind-out-file=callgrind.out ./program
tallyho-valgrind --tool=cachegrind --cache-sim=yes ./program
```

# SEE ALSO

*tallyho*(1), *tallyho-record*(1), *tallyho-report*(1), *valgrind*(1),
*callgrind_annotate*(1), *cg_annotate*(1)
