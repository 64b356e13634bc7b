/* Basic authentication, between an HTTP request and the router. */
#pragma once

#include "admin/http/call.h"
#include "admin/http/limiter.h"

/* Answers `request`, perhaps on a later loop turn. */
void auth_serve(const struct api *api, struct http_connection *connection,
                struct evhttp_request *request);
