/* The lists of a definitions document, and what tells one item of a list from another. */
#pragma once

#include "codec/json.h"

/* An item refers only to items of earlier kinds. */
enum kind {
    KIND_VHOST,
    KIND_USER,
    KIND_PERMISSION,
    KIND_TOPIC_PERMISSION,
    KIND_GLOBAL_PARAMETER,
    KIND_PARAMETER,
    KIND_EXCHANGE,
    KIND_QUEUE,
    KIND_BINDING,
    KIND_POLICY,
    KIND_COUNT,
};

struct kind_facts {
    const char *list;
    const char *noun;
    bool is_in_vhost_export;
    bool is_configuration; /* see broker/configuration.h */
    const char *keys[7];   /* ends with NULL */
};

extern const struct kind_facts kinds[KIND_COUNT];

/* Borrowed. NULL, which jansson reads as empty, if the document lacks the list. */
json_t *items_of(const json_t *document, enum kind kind);

/* A document with an empty list of each kind. */
json_t *document_create(void);

/* A text that is the same for items with the same keys. The caller frees it. */
char *item_identity(enum kind kind, const json_t *item);

/* An index finds items by their keys. It is an object, and starts empty. */
void index_add(json_t *index, enum kind kind, json_t *item);
void index_add_all(json_t *index, const json_t *document);
json_t *index_find(const json_t *index, enum kind kind, const json_t *item);

/* For the kinds whose keys are a name and perhaps a vhost. Both are borrowed. */
json_t *index_find_named(const json_t *index, enum kind kind, json_t *vhost, json_t *name);

/* Of a binding. */
enum kind destination_kind(const json_t *binding);

/* Whether a federation link of the cluster of that name has declared the queue, at its upstream. At
 * any other broker nothing would ever consume it. */
bool queue_serves_link_of(const json_t *queue, const char *cluster_name);

/* Whether only a server may declare the name. */
bool name_is_reserved(struct bytes name);
