/* The definitions that a server loads at start. */
#pragma once

#include <jansson.h>

#include "base/log.h"

/* Reads a file, or a directory's files in the order of their names' bytes, without hidden ones and
 * subdirectories. Gives an array of objects with a "path" and a "document", or NULL. */
json_t *definitions_read_all(const char *path, struct problem *problem);
