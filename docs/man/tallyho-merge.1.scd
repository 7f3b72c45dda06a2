tallyho-merge(1)

# NAME

tallyho-merge - add up the counts of a parallel job's ranks

# SYNOPSIS

*tallyho merge* [*--json*|*--csv*] _FILE_...

# DESCRIPTION

*merge* reads what *tallyho stat --json -o* saved. For each event and region it
gives the total, the minimum, the maximum, and the imbalance, which is the
maximum over the mean. A metric is worked out from the merged counts, and a
region's calls are added up. A total has the worst status of its ranks. Missing
ranks are named.

# OPTIONS

*-j*, *--json*
	Write one JSON object per line. The first has _merged_, _ranks_ and
	_missing_ranks_.

*--csv*
	Write CSV, with a header.

# EXIT STATUS

2 if a file is damaged, newer than this release or from another job or model, and
otherwise 0.

# SEE ALSO

*tallyho*(1), *tallyho-stat*(1)
