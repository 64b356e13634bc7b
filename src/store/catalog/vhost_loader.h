/* Loads the vhosts that this server is given, and gives up those that it hands on. */
#pragma once

#include "store/catalog/heartbeat.h"
#include "store/reader/watcher.h"

/* All borrowed. */
struct vhost_loader_setup {
    struct store_context *context;
    struct pg_connection *connection; /* the writer's, so that a load sees all earlier saves */
    struct watcher *watcher;
    struct delayed *delayed;
    struct heartbeat *heartbeat; /* NULL in a vhost's own database */
};

struct vhost_loader;

struct vhost_loader *vhost_loader_create(const struct vhost_loader_setup *setup);
void vhost_loader_destroy(struct vhost_loader *loader);

bool vhost_loader_is_free(const struct vhost_loader *loader);

/* Only while it is free. `names` is a JSON array. */
void vhost_loader_load(struct vhost_loader *loader, const json_t *names);

/* Ends a loop turn: opens the vhosts whose events have been counted. */
void vhost_loader_flush(struct vhost_loader *loader);

void vhost_loader_give_up(struct vhost_loader *loader, struct bytes vhost);
