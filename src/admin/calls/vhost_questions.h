/* Asks several vhosts' databases for what a call is to show, and waits only so long. */
#pragma once

#include "admin/http/call.h"

struct vhost_question {
    const char *name;
    int64_t timeout_ms;

    /* `answer` is NULL if the database has failed or is late. Not called for a vhost that has left
     * this server. */
    void (*note)(struct vhost *vhost, const json_t *arguments, const json_t *answer);
};

/* Asks once with each object of `all_arguments`, which it takes over, of the vhost that this names.
 * Then runs `then`: at once if there is none. */
void vhost_questions_ask(struct call *call, const struct vhost_question *question,
                         json_t *all_arguments, void (*then)(struct call *call));
