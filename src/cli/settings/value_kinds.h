/* The kinds of value that a setting may have, and how each is read from text. */
#pragma once

#include <stdbool.h>

struct value_kind {
    const char *placeholder;
    const char *expected; /* completes "give ..." */
    bool (*parse)(const char *text, void *field);
};

/* The field is a `const char *` that borrows the text. */
extern const struct value_kind conninfo_kind, directory_kind, file_kind, text_kind;
extern const struct value_kind path_kind, name_kind, password_kind;
/* The path of a file that holds the value of the flag whose name lacks the "-file". */
extern const struct value_kind value_file_kind;
/* The field is a `struct networks`, which is empty for off. */
extern const struct value_kind networks_kind;
/* The field is a `size_t`. */
extern const struct value_kind size_kind, memory_size_kind, message_size_kind, login_size_kind;
extern const struct value_kind count_kind, channels_kind, depth_kind, lanes_kind;
/* The field is an `int64_t` of milliseconds, with 0 for off. */
extern const struct value_kind duration_kind, duration_or_off_kind;
/* The field is a `bool`, true for the second choice. */
extern const struct value_kind requirement_kind, name_source_kind, log_format_kind;
/* The field is a `struct address`, with port 0 for off. */
extern const struct value_kind address_or_off_kind;
/* The field is an `enum log_level`. */
extern const struct value_kind log_level_kind;
/* The field is a `struct mechanisms`. */
extern const struct value_kind mechanisms_kind;
