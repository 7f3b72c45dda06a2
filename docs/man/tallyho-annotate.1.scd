tallyho-annotate(1)

# NAME

tallyho-annotate - show the samples in one function's source and instructions

# SYNOPSIS

*tallyho annotate* [_OPTION_]... [_FUNCTION_]

# DESCRIPTION

*annotate* shows a function's source and instructions, with the samples that fell
on each. It is the same as *tallyho report --annotate*. Without _FUNCTION_, it
shows the hottest function. A
C++ name may leave out the parameters, and a shell's wildcards work. Source needs
debug information, and disassembly is for x86. In an exact profile, each call is
followed by how often it was made and by its inclusive cost.

# OPTIONS

*-i*, *--input* _FILE_; *-o*, *--output* _FILE_
	What to read, _perf.data_ by default, and where to write. A name that ends in
	_.html_ gives the page of *tallyho-report*(1), opened on the function's lines.

*--source*, *--full-names*
	As in *tallyho-report*(1). The page contains source text only with *--source*.

*--all*
	Also show the instructions of a long function that are far from any sample.

*-e* _EVENT_, *--thread* _LIST_, *--pid* _LIST_, *--time* _FROM_,_UNTIL_, *--function* _PATTERN_, *--object* _PATTERN_
	The filters of *tallyho-report*(1).

*--inline*, *--no-inline*, *--symfs* _DIR_, *--debuginfod*, *--no-cache*
	As in *tallyho-report*(1).

# EXIT STATUS

0, or 2 on an error.

# SEE ALSO

*tallyho*(1), *tallyho-record*(1), *tallyho-report*(1)
