tallyho-model(1)

# NAME

tallyho-model - print a model of a processor, to copy and change

# SYNOPSIS

*tallyho model* [*host*|_FILE_]

# DESCRIPTION

*model* prints the built-in model that *--simulate* uses, with every setting and
a comment on its meaning. With *host*, the caches have this machine's sizes and
ways. With a _FILE_, it checks that file and prints the whole model that results.

# FILE FORMAT

Each line is _NAME_ *=* _VALUE_, and *#* begins a comment. A setting that the
file leaves out has its built-in value. Times are in cycles and may be
fractions. Sizes are in bytes, or end in *K* or *M*. A level of memory and a
class of instruction have two values: a latency, and the interval between two
operations.

Every simulated value is labelled with the model's *name* and *version*. Unless
the model is the built-in one, the label also has a digest of its settings.

# EXIT STATUS

2 if the file is not a valid model, with the line and the cause; otherwise 0.

# SEE ALSO

*tallyho*(1), *tallyho-stat*(1), *tallyho-compare*(1), *tallyho-verify*(1)
