#include "store/catalog/first_user.h"

#include "base/memory.h"
#include "store/pg/blocking.h"

static bool add(const struct first_user *user, struct blocking *session, struct problem *problem)
{
    const char *name = user->name ? user->name : "guest";
    const char *vhost = user->vhost ? user->vhost : "/";
    struct parameters parameters = {0};
    parameter_bytes(&parameters, bytes_of_text(name));
    parameter_bytes(&parameters, user->hash);
    parameter_bytes(&parameters, bytes_of_text(user->hashing));
    parameter_bytes(&parameters, bytes_of_text(vhost));
    bool is_added = blocking_run(session, "add_first_user", &parameters, problem);
    if (is_added)
        log_info("the database is new, and gets the user '%s' and the vhost '%s'", name, vhost);
    if (is_added && user->name && !user->password)
        log_warning("user '%s' has the password guest, as --default-pass is not set", name);
    return is_added;
}

bool first_user_create(const struct first_user *user, struct blocking *session,
                       struct problem *problem)
{
    if (!first_user_is_chosen(user) && !user->is_left_out)
        return true;
    if (session->has_created_schema && !blocking_run(session, "remove_defaults", NULL, problem))
        return false;
    if (user->is_left_out)
        return true;
    int64_t is_empty = blocking_number(session, "has_no_user_or_vhost", NULL, problem);
    return is_empty > 0 ? add(user, session, problem) : is_empty == 0;
}

static const char *copy_of(const char *text)
{
    return text ? format_text("%s", text) : NULL;
}

struct first_user first_user_copy(const struct first_user *user)
{
    return (struct first_user){.name = copy_of(user->name),
                               .password = copy_of(user->password),
                               .vhost = copy_of(user->vhost),
                               .is_left_out = user->is_left_out};
}

void first_user_free(struct first_user *user)
{
    free((void *)user->name);
    free((void *)user->password);
    free((void *)user->vhost);
    bytes_free(user->hash);
    *user = (struct first_user){0};
}
