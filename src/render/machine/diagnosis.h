/* The doctor's diagnosis, for people and for programs. */
#pragma once

#include "doctor/diagnosis.h"

#include <stdio.h>

void diagnosis_write_text(FILE *out, const struct diagnosis *diagnosis);
/* A header line about the machine, then a line for each result. */
void diagnosis_write_json(FILE *out, const struct diagnosis *diagnosis);
