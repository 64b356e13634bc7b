/* Leaves new HTTP connections waiting while the process is short of file descriptors. */
#pragma once

#include <event2/http.h>
#include <event2/listener.h>

/* `listener` is bound to `http`, and both outlive the gate. */
struct http_gate *http_gate_create(struct evhttp *http, struct evconnlistener *listener);
void http_gate_destroy(struct http_gate *gate);
