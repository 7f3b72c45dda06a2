tallyho-merge(1)

# NAME

tallyho-merge - add up the counts of a parallel job's ranks

# SYNOPSIS

*tallyho merge* [*--json*|*--csv*] _FILE_...

# DESCRIPTION

*merge* reads the files that *tallyho stat --json -o* saved. For each event and
region, it gives the total, the minimum, the maximum, and the imbalance, which
is the maximum divided by the mean. It computes metrics from the merged counts,
adds up each region's calls, and lists any missing ranks. A total has the worst
status among its ranks.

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
