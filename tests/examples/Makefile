# For the examples that measure a build.
.PHONY: all
all:
	$(CC) -c -x c /dev/null -o empty.o
