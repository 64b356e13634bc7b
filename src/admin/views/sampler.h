/* Samples every vhost, queue, exchange, connection and channel, whenever the wall clock reaches a
 * multiple of SAMPLE_PERIOD_MS, so that the samples of several servers can be added up. A pass is
 * spread over loop turns. One that ends late stays out of the timeline. */
#pragma once

#include "base/sample_log.h"
#include "broker/broker.h"

struct sampler;

/* A sample's values are the totals of each traffic_kind, and then these. */
enum { SAMPLE_READY = TRAFFIC_KIND_COUNT, SAMPLE_UNACKED, SAMPLE_DELAYED, SAMPLE_VALUE_COUNT };

struct sampler *sampler_create(struct broker *broker);
void sampler_destroy(struct sampler *sampler);

const struct timeline *sampler_timeline(const struct sampler *sampler);

/* The first pass in which the vhost was configured, wherever it was loaded; or UINT32_MAX. */
uint32_t sampler_first_pass_with(const struct sampler *sampler, struct bytes vhost);
