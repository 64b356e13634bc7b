#include "admin/routes.h"

#include "admin/api/absent.h"
#include "admin/api/bindings.h"
#include "admin/api/connections.h"
#include "admin/api/dead_letter_paths.h"
#include "admin/api/dead_letters.h"
#include "admin/api/definitions.h"
#include "admin/api/delayed_messages.h"
#include "admin/api/exchanges.h"
#include "admin/api/federation.h"
#include "admin/api/health.h"
#include "admin/api/limits.h"
#include "admin/api/message_actions.h"
#include "admin/api/message_list.h"
#include "admin/api/messages.h"
#include "admin/api/nodes.h"
#include "admin/api/overview.h"
#include "admin/api/own_access.h"
#include "admin/api/parameters.h"
#include "admin/api/permissions.h"
#include "admin/api/pgque.h"
#include "admin/api/policies.h"
#include "admin/api/queues.h"
#include "admin/api/routing.h"
#include "admin/api/shovels.h"
#include "admin/api/summary.h"
#include "admin/api/users.h"
#include "admin/api/vhost_reports.h"
#include "admin/api/vhosts.h"
#include "admin/metrics/metrics.h"

static const struct api_route *const tables[] = {
    absent_routes,           connection_routes,     health_routes,
    metric_routes,           overview_routes,       node_routes,
    binding_routes,          definition_routes,     exchange_routes,
    routing_routes,          message_routes,        queue_routes,
    parameter_routes,        limit_routes,          permission_routes,
    own_access_routes,       pgque_routes,          dead_letter_routes,
    dead_letter_path_routes, policy_routes,         shovel_routes,
    summary_routes,          user_routes,           vhost_routes,
    vhost_report_routes,     federation_routes,     delayed_message_routes,
    message_list_routes,     message_action_routes, NULL};

static const struct public_route public_table[] = {
    {.path = "/livez", .handle = health_check_liveness, .answers_while_starting = true},
    {.path = "/health/live", .handle = health_check_liveness, .answers_while_starting = true},
    {.path = "/health", .handle = health_check_service, .answers_while_starting = true},
    {.path = "/healthz", .handle = health_check_service, .answers_while_starting = true},
    {.path = "/api/health/checks/alarms", .handle = health_check_alarms},
    {.path = "/metrics", .handle = metrics_reply_totals, .is_for_anonymous_only = true},
    {0},
};

const struct routes admin_routes = {tables, public_table};
