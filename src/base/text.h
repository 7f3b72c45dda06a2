/* Numbers and names as people type and read them. Nothing here depends on the locale. */
#pragma once

#include "base/error.h"

#include <locale.h>
#include <stdbool.h>
#include <stdio.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Sets of characters, for strspn. */
#define WHITE_SPACE " \t\r\n"
#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* Puts the thread in the C locale to the end of the scope. The program that uses the library may
 * have one with a decimal comma, or in which "I" is not the capital of "i". */
#define USE_C_LOCALE                                                                               \
    __attribute__((cleanup(text_restore_locale), unused)) locale_t previous_locale_ =              \
        text_use_c_locale()
locale_t text_use_c_locale(void);
void text_restore_locale(const locale_t *previous);

/* The whole text as a decimal number, or a hexadecimal one after 0x. */
bool text_to_u64(const char *text, uint64_t *value);
/* The whole text as a finite number with a decimal point. */
bool text_to_double(const char *text, double *value);

bool text_starts_with(const char *text, const char *prefix);
/* Cuts the white space off the end, and returns the first character that is not white space. */
char *text_trim(char *text);
/* Of the letters A to Z. */
void text_to_lower_case(char *text);

/* The index of the word's first `length` bytes in a list such as "text|json", ignoring letter case;
 * or -1. */
int text_index_in(const char *list, char separator, const char *word, size_t length);

/* How many edits turn one name into the other, ignoring letter case. For "did you mean". */
size_t text_distance(const char *a, const char *b);

struct short_text {
    char text[32];
};

struct long_text {
    char text[4352]; /* a path, and some words */
};

/* The formatted string, cut if it is too long. It lasts to the end of the statement. */
#define FORMATTED(...) (text_format(__VA_ARGS__).text)
PRINTF_LIKE(1) struct long_text text_format(const char *format, ...);

/* 1234567 as "1,234,567": `printf("%s", text_grouped(n).text)`. */
struct short_text text_grouped(uint64_t value);
/* With 15 significant digits and a decimal point, for files that programs read. */
struct short_text text_real(double value);

/* The length of the UTF-8 character at `text`, or 0 if the bytes there are not one. */
size_t text_character_length(const char *text);

/* In a file that must be UTF-8 and lose nothing, a byte that is not UTF-8 is the private-use
 * character of this number plus its own. So is each byte of such a character itself. */
#define KEPT_BYTES 0xef00
/* The byte that the character at `text` stands for, or 0. */
unsigned char text_kept_byte(const char *text);
/* Replaces each such character with its byte. */
void text_restore_bytes(char *text);

struct text_extent {
    int size, width; /* in bytes, and in a terminal's columns */
};

/* The longest start of a UTF-8 text that is at most `width` columns wide. */
struct text_extent text_fit(const char *text, int width);

/* Writes a name that someone else chose, with "?" for the characters that steer a terminal. */
void text_write_printable(FILE *out, const char *text);
/* The same, into a string that the caller frees. NULL if memory ran out. */
char *text_printable_copy(const char *text);
/* Like fprintf, but the result is written as text_write_printable does, so the arguments may be
 * untrusted. Line ends stay only at the start and at the end of the format. */
PRINTF_LIKE(2) void text_print(FILE *out, const char *format, ...);
