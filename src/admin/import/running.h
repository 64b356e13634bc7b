/* The imports that this server is at work on. */
#pragma once

#include "admin/http/call.h"

struct imports {
    const struct api *api;
    json_t *running;    /* its keys are their ids */
    json_t *tries;      /* by id, how often each has been resumed here */
    struct timer timer; /* looks for interrupted ones */
};

/* Counts the call's plan as running until the call ends, however it does. */
void import_mark_running(struct call *call);
