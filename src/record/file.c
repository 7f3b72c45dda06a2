#include "record/file.h"

#include "base/intern.h"
#include "base/scope.h"

int record_file_open(struct record_file *file, const char *path, tly_error *error)
{
    *file = (struct record_file){0};
    return output_file_open(&file->destination, path, OUTPUT_RECORDING, error);
}

static int write_record(void *writer, size_t event, const struct perf_event_header *record,
                        tly_error *error)
{
    (void)event;
    return perfdata_write(writer, record, error);
}

static int flush(void *writer, tly_error *error)
{
    return perfdata_flush(writer, error);
}

typedef ARRAY(const char *) word_list;

static bool read_command_line(word_list *words, struct intern *storage)
{
    AUTO_FCLOSE FILE *in = fopen("/proc/self/cmdline", "re");
    AUTO_FREE char *word = NULL;
    for (size_t size = 0; in && getdelim(&word, &size, '\0', in) > 0;)
        if (!ARRAY_PUSH(words, intern_string(storage, word)) || !*ARRAY_LAST(words))
            return false;
    return ARRAY_PUSH(words, NULL);
}

int record_file_begin(struct record_file *file, const struct recorded_event *events, size_t count,
                      bool compresses, struct record_sink *sink, tly_error *error)
{
    AUTO(intern_free) struct intern storage = {0};
    AUTO(array_free) word_list words = {0};
    if (!read_command_line(&words, &storage))
        return FAIL_MEMORY(error);
    const struct description description = {events, count, words.items, compresses};
    TRY(perfdata_writer_open(&file->writer, &file->destination, &description, error));
    *sink = (struct record_sink){write_record, flush, file->writer};
    return 0;
}

void record_file_close(struct record_file *file)
{
    perfdata_writer_close(TAKE(file->writer));
    output_file_close(&file->destination);
}
