/* --catalog and --cpu-id, for every command that takes events' names. */
#pragma once

#include "catalog/catalog.h"
#include "cli/command.h"

/* Over a struct catalog, which the command frees. */
extern const struct command_option catalog_options[];
