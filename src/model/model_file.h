/* The file that describes a simulated processor; see docs/simulation.md. */
#pragma once

#include "base/text.h"
#include "exact/model.h"

#define HOST_MODEL "host"
#define MODEL_WORD_CHARACTERS LETTERS DIGITS "._-"

enum {
    MODEL_FILE_LIMIT = 64 << 10, /* bytes */
    MODEL_WORD_LIMIT = 64,       /* bytes of a name or a version */
};

struct named_model {
    char name[MODEL_WORD_LIMIT + 1], version[MODEL_WORD_LIMIT + 1];
    char digest[9]; /* of the parameters, so that a changed copy can't pass for the original */
    /* NAME/VERSION, and +DIGEST unless it is the built-in model. */
    char label[2 * MODEL_WORD_LIMIT + 11];
    struct model parameters;
};

/* `choice` is a file's path, "host", or the built-in model's name. NULL and "" mean the built-in
 * one. */
int model_load(struct named_model *model, const char *choice, tly_error *error);
/* The same for a file's text, which it cuts up. */
int model_parse(struct named_model *model, char *text, tly_error *error);
/* Writes a file that gives the same model, with the built-in one's comments. */
void model_write(FILE *out, const struct named_model *model);

/* Whether their counts may be added or compared. */
bool models_are_same(const struct named_model *a, const struct named_model *b);
/* Whether it is built into this release, or was into the one that saved it. */
bool model_is_built_in(const struct named_model *model);
/* Its label, with the digest even if it is built in: another release's may differ. */
struct long_text model_told_apart(const struct named_model *model);
