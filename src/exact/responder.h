/* Answering the translators' requests, on a thread of its own. */
#pragma once

#include "exact/engine.h"

/* The program can write to the request at any time, so `path` is a copy of its path. */
typedef void request_handler(void *context, enum request_kind kind, struct request *request,
                             const char *path);

int responder_open(struct exact_engine *engine, tly_error *error);
/* Has the handler answer requests of that kind, or none if it is NULL. Once this returns, the
 * former handler is not running. A request with no handler gets an empty answer. */
int responder_set(const struct exact_engine *engine, enum request_kind kind,
                  request_handler *handler, void *context, tly_error *error);
/* From now on, translators don't wait for answers. */
void responder_close(struct exact_engine *engine);
