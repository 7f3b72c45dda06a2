#include "base/text.h"

#include "base/array.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

/* glibc gives the C locale without allocating, so it can't fail and need not be freed. */
locale_t text_use_c_locale(void)
{
    return uselocale(newlocale(LC_ALL_MASK, "C", NULL));
}

void text_restore_locale(const locale_t *previous)
{
    uselocale(*previous);
}

bool text_to_u64(const char *text, uint64_t *value)
{
    bool is_hexadecimal = !strncasecmp(text, "0x", 2);
    if (!isdigit((unsigned char)text[0]))
        return false;
    char *end;
    errno = 0;
    *value = strtoull(text, &end, is_hexadecimal ? 16 : 10);
    return !*end && !errno;
}

bool text_to_double(const char *text, double *value)
{
    USE_C_LOCALE;
    char *end;
    *value = strtod(text, &end);
    return end != text && !*end && isfinite(*value);
}

bool text_starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

char *text_trim(char *text)
{
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

static char lower_case(char letter)
{
    return (char)(letter >= 'A' && letter <= 'Z' ? letter + 'a' - 'A' : letter);
}

void text_to_lower_case(char *text)
{
    for (; *text; text++)
        *text = lower_case(*text);
}

int text_index_in(const char *list, char separator, const char *word, size_t length)
{
    for (int position = 0; *list; position++) {
        const char *end = strchrnul(list, separator);
        if ((size_t)(end - list) == length && !strncasecmp(list, word, length))
            return position;
        list = end + !!*end;
    }
    return -1;
}

size_t text_distance(const char *a, const char *b)
{
    enum {
        LONGEST = 127
    };
    size_t a_length = strnlen(a, LONGEST), b_length = strnlen(b, LONGEST), row[LONGEST + 1];
    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b_length; j++) {
            size_t replaced = diagonal + (lower_case(a[i - 1]) != lower_case(b[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[b_length];
}

struct long_text text_format(const char *format, ...)
{
    struct long_text formatted;
    FORMAT_INTO(formatted.text, format);
    return formatted;
}

struct short_text text_grouped(uint64_t value)
{
    struct short_text digits, grouped = {0};
    int length = snprintf(digits.text, sizeof digits.text, "%" PRIu64, value);
    for (int from = 0, to = 0; from < length; from++) {
        if (from && (length - from) % 3 == 0)
            grouped.text[to++] = ',';
        grouped.text[to++] = digits.text[from];
    }
    return grouped;
}

struct short_text text_real(double value)
{
    struct short_text number;
    USE_C_LOCALE;
    snprintf(number.text, sizeof number.text, "%.15g", value);
    return number;
}

static locale_t utf8;

static void load_utf8(void)
{
    utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

/* Returns the character's length as text_character_length does, and its width on a terminal. */
static size_t decode_character(const char *text, int *width)
{
    *width = 1;
    if ((unsigned char)*text < 0x80)
        return *text != '\0';
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_utf8);
    locale_t previous = uselocale(utf8);
    wchar_t character = 0;
    size_t length = mbrtowc(&character, text, strnlen(text, 4), &(mbstate_t){0});
    *width = character ? abs(wcwidth(character)) : 1;
    uselocale(previous);
    return length <= 4 && character <= 0x10ffff ? length : 0;
}

size_t text_character_length(const char *text)
{
    return decode_character(text, &(int){0});
}

unsigned char text_kept_byte(const char *text)
{
    const unsigned char *at = (const unsigned char *)text;
    bool is_kept = at[0] == 0xee && (at[1] & 0xfe) == 0xbe && (at[2] & 0xc0) == 0x80;
    return is_kept ? at[1] << 6 | (at[2] & 0x3f) : 0;
}

void text_restore_bytes(char *text)
{
    for (const char *from = text;; text++) {
        unsigned char kept = text_kept_byte(from);
        if (!(*text = (char)(kept ?: *from)))
            return;
        from += kept ? 3 : 1;
    }
}

struct text_extent text_fit(const char *text, int width)
{
    for (struct text_extent fitted = {0};;) {
        int more, length = (int)decode_character(text + fitted.size, &more) ?: 1;
        if (!text[fitted.size] || more > width - fitted.width)
            return fitted;
        fitted = (struct text_extent){fitted.size + length, fitted.width + more};
    }
}

/* Steps over the next byte, or over a control character of two, and gives what to show for it. */
static char take_printable(const char **text)
{
    const unsigned char *at = (const unsigned char *)*text;
    bool is_wide_control = at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;
    *text += 1 + is_wide_control;
    return (char)(is_wide_control || *at < ' ' || *at == 0x7f ? '?' : *at);
}

void text_write_printable(FILE *out, const char *text)
{
    while (*text)
        putc(take_printable(&text), out);
}

char *text_printable_copy(const char *text)
{
    char *copy = calloc(strlen(text) + 1, 1);
    for (char *end = copy; end && *text;)
        *end++ = take_printable(&text);
    return copy;
}

void text_print(FILE *out, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        fputs("(out of memory)\n", out);
        return;
    }
    bool starts_line = format[0] == '\n' && format[1], ends_line = strchr(format, 0)[-1] == '\n';
    text[length - ends_line] = '\0';
    fputs(starts_line ? "\n" : "", out);
    text_write_printable(out, text + starts_line);
    fputs(ends_line ? "\n" : "", out);
    free(text);
}
