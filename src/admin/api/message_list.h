/* Listing and searching messages, which changes nothing about them. */
#pragma once

#include "admin/http/route.h"

extern const struct api_route message_list_routes[];
