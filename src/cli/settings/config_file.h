/* The syntax of the configuration file: lines of `key = value`, and comments after `#`. */
#pragma once

#include "base/log.h"

struct config_line {
    int number;
    const char *key; /* NULL on a line without a setting */
    const char *value;
    const char *mistake; /* if the line is malformed: the cause and the remedy, quoting nothing */
};

/* The file's text without a byte order mark, for the caller to free; or NULL. */
char *config_file_read(const char *path, struct problem *problem);

/* The same for a file that holds one value, such as a password. Line ends after it are dropped.
 * `problem` names `setting` and not the path that it gave, which may be the secret itself, given by
 * mistake. */
char *value_file_read(const char *path, const char *setting, struct problem *problem);

/* Cuts the next line off `*text`, in place. False at the end. `line` begins all zero. */
bool config_file_next(char **text, struct config_line *line);
