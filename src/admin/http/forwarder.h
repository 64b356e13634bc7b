/* What the API asks of the cluster. */
#pragma once

#include "admin/http/call.h"

/* Which servers answer a call. */
enum scope {
    SCOPE_HERE,
    SCOPE_OWNER,  /* of the vhost in its path */
    SCOPE_GATHER, /* all, and their lists are joined */
    SCOPE_ANY,    /* all, and one that finds the thing counts */
    SCOPE_SUM,    /* all, and their totals are added to this one's */
    SCOPE_SPREAD, /* no call: it ends when all have this server's configuration */
};

struct forwarder {
    /* False if the call is simply to be handled here. */
    bool (*take)(struct call *call, enum scope scope, const struct api_request *request);

    /* Answers with the call's `status` once every server has applied the edit. */
    void (*spread)(struct call *call);

    /* Goes on with `then` if a vhost could be given that database, and refuses the call if not. */
    void (*probe)(struct call *call, const char *conninfo, void (*then)(struct call *call));

    /* This server's id among the configuration's nodes, or 0 while it has none. */
    int64_t (*this_node)(const struct api *api);

    /* Answers with the state of every server and database, also while some are down. */
    void (*report_status)(struct call *call);
};
