/* The numbers in a model file: their names, units and limits. */
#pragma once

#include "base/nearest.h"
#include "exact/model.h"

struct parameter;

/* NULL if there is none of that name. `nearest` is then offered all the names. */
const struct parameter *parameter_named(const char *name, struct nearest *nearest);
/* Cuts up `values`. */
int parameter_set(struct model *model, const struct parameter *parameter, char *values,
                  tly_error *error);
/* Returns how many characters it wrote. */
int parameter_write(FILE *out, const struct model *model, const struct parameter *parameter);

/* Checks what no single parameter shows. On failure `culprits` names the ones that disagree. */
int parameters_check(const struct model *model, const char *culprits[3], tly_error *error);
/* Takes the caches' sizes and ways from this machine. */
int parameters_take_host_caches(struct model *model, tly_error *error);
