/* One item on its way through a review, and a judge for each kind. */
#pragma once

#include "base/log.h"
#include "definitions/review.h"

struct hearing {
    json_t *item;
    const json_t *existing; /* an index of what the server holds */
    const json_t *known;    /* of that, and of the document's earlier items */
    enum verdict verdict;
    struct problem note;
    bool is_left_out; /* the import passes over it */
};

/* Keeps the gravest verdict, with all the notes of that verdict. Returns false if it blocks. */
bool rule(struct hearing *hearing, enum verdict verdict, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Each of these blocks the item if it returns false. */
bool require_name(struct hearing *hearing, const char *key, bool may_be_empty);
bool require_known(struct hearing *hearing, enum kind kind, const char *key);

/* Notes it if the string `name`, which may be NULL, names no exchange in the item's vhost. */
void note_missing_exchange(struct hearing *hearing, json_t *name);

/* Each brings its item into normal form. The item's vhost, if it has one, is known. */
void judge_vhost(struct hearing *hearing);
void judge_user(struct hearing *hearing);
void judge_permission(struct hearing *hearing);
void judge_topic_permission(struct hearing *hearing);
void judge_global_parameter(struct hearing *hearing);
void judge_parameter(struct hearing *hearing);
void judge_policy(struct hearing *hearing);
void judge_exchange(struct hearing *hearing);
void judge_queue(struct hearing *hearing);
void judge_binding(struct hearing *hearing);
