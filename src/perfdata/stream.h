/* The records of a file or a pipe in the order that they were written, decompressed, through
 * buffers of a fixed size. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

#include <stdio.h>
#include <zstd.h>

struct perfdata_record {
    uint32_t type;
    uint16_t misc;
    uint32_t event;     /* its index among the recording's events, once the reader knows it */
    uint64_t offset;    /* in the file: its own, or that of the compressed record that ends it */
    struct cursor body; /* after the header */
};

struct stream_buffer {
    uint8_t *bytes;
    size_t at, filled;
};

/* Set the first five fields, and zero the rest. */
struct record_stream {
    int fd; /* not owned */
    bool is_pipe, swapped;
    uint64_t offset; /* of the next byte to be taken */
    uint64_t end;    /* where the records end; UINT64_MAX for wherever the input does */

    bool ends_in_record;
    struct stream_buffer raw, inflated;
    ZSTD_DStream *inflater;
    ZSTD_inBuffer compressed;
    uint64_t compressed_offset, inflated_size;
    bool inflater_has_more;
};

/* 1 and the next record, which holds until the next call; 0 at the end; or an error. */
int stream_next(struct record_stream *stream, struct perfdata_record *record, tly_error *error);
/* Makes the record that stream_next just gave the next one again. False, and it does nothing, once
 * any record has been compressed. */
bool stream_put_back(struct record_stream *stream, const struct perfdata_record *record);

/* The next `size` bytes, or fewer at the end, without taking them. */
int stream_peek(struct record_stream *stream, size_t size, struct cursor *bytes, tly_error *error);
/* Takes `size` bytes, or fewer at the end, and writes them to `copy` unless it is NULL. Returns 1
 * if there were that many. */
int stream_take(struct record_stream *stream, uint64_t size, FILE *copy, tly_error *error);
void stream_free(struct record_stream *stream);

/* For what is wrong with the bytes at `offset`. */
#define FAIL_DAMAGED(error, offset, format, ...)                                                   \
    FAIL(error, EBADMSG, "damaged at offset %llu: " format, (unsigned long long)(offset),          \
         ##__VA_ARGS__)
