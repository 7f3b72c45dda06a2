tallyho-diff(1)

# NAME

tallyho-diff - show how each function's cost changed between two recordings

# SYNOPSIS

*tallyho diff* [_OPTION_]... [_BEFORE_ [_AFTER_]]

# DESCRIPTION

*diff* shows how each function's cost changed from the recording _BEFORE_ to the
recording _AFTER_. They default to the last two recordings, _perf.data.old_ and
_perf.data_. Changes are in the event's own unit rather than in percentages, so
compare runs that did the same work. It is the same as *tallyho report --diff*
_BEFORE_ *-i* _AFTER_.

# OPTIONS

*--format* *text*|*json*|*folded*|*html*|*svg*; *-o*, *--output* _FILE_; *--limit* _N_; *--all*, *--source*, *--full-names*
	As in *tallyho-report*(1). *html* and *svg* are differential flame graphs.

*-s*, *--sort* *function*|*total*
	Compare each function's self cost, which is the default, or its total, which
	includes its callees.

*-e* _EVENT_, *--thread* _LIST_, *--pid* _LIST_, *--time* _FROM_,_UNTIL_, *--function* _PATTERN_, *--object* _PATTERN_
	The filters of *tallyho-report*(1), applied to both recordings. Each run has
	its own thread and process IDs, so give thread names, or the IDs from both.

*--inline*, *--no-inline*, *--symfs* _DIR_, *--debuginfod*, *--no-cache*
	As in *tallyho-report*(1).

# EXIT STATUS

0, or 2 on an error.

# SEE ALSO

*tallyho*(1), *tallyho-record*(1), *tallyho-report*(1), *tallyho-compare*(1)
