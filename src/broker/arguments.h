/* Comparing a declaration with what exists, in RabbitMQ's words. */
#pragma once

#include "broker/outcome.h"
#include "codec/table.h"

struct vhost;

/* What is being declared. */
struct subject {
    const char *kind;
    struct bytes name;
    const struct vhost *vhost;
};

#define PRINT_SUBJECT(subject) PRINT_RESOURCE((subject)->kind, (subject)->name, (subject)->vhost)

struct field_text {
    char text[256];
};

/* The value for an error text, cut short if need be. */
struct field_text field_text(struct field field);

/* The place of `word` in a list that ends with NULL, or -1. */
int word_index(struct bytes word, const char *const *words);

struct outcome check_same_word(const struct subject *subject, const char *name,
                               struct bytes received, const char *current);
struct outcome check_same_flag(const struct subject *subject, const char *name, bool received,
                               bool current);
struct outcome check_same_field(const struct subject *subject, const char *name,
                                struct field received, struct field current);
struct outcome check_same_argument(const struct subject *subject, const char *name,
                                   struct bytes received, struct bytes current);

/* For an argument that names an exchange. */
struct outcome check_string_argument(const struct subject *subject, const char *name,
                                     struct bytes arguments);
