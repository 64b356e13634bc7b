#include "admin/calls/hashing.h"

#include "admin/http/edit.h"
#include "base/worker.h"

struct hashing_run {
    struct job job;
    struct call *call;
    json_t *users;
    size_t next;
    void (*then)(struct call *call);
    struct bytes password;
    struct bytes hash;
};

static void end(struct hashing_run *run)
{
    struct hashing_run ended = *run;
    json_decref(run->users);
    free(run);
    if (call_check_writable(ended.call))
        ended.then(ended.call);
}

static void go_on(struct hashing_run *run)
{
    for (json_t *user;
         !run->call->broker->stopping && (user = json_array_get(run->users, run->next));
         run->next++) {
        if (json_object_get(user, "password")) {
            run->password = bytes_copy(json_bytes(user, "password"));
            worker_submit(run->call->broker->worker, &run->job);
            return;
        }
    }
    end(run);
}

static void work(struct job *const *jobs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct hashing_run *run = CONTAINER_OF(jobs[i], struct hashing_run, job);
        run->hash = password_hash(run->password);
    }
}

static void done(struct job *job)
{
    struct hashing_run *run = CONTAINER_OF(job, struct hashing_run, job);
    password_free(run->password);
    if (!job->has_run) {
        call_refuse(run->call, HTTP_SERVUNAVAIL, "the password could not be hashed");
        json_decref(run->users);
        free(run);
        return;
    }
    json_t *user = json_array_get(run->users, run->next);
    struct buffer text = {0};
    buffer_add_base64(&text, run->hash);
    json_object_del(user, "password");
    json_object_set_new(user, "password_hash", json_stringn((const char *)text.data, text.size));
    json_object_set_new(user, "hashing_algorithm", json_string(OWN_HASHING));
    buffer_free(&text);
    bytes_free(run->hash);
    clock_refresh(&run->call->broker->clock);
    go_on(run);
}

void hash_passwords(struct call *call, json_t *users, void (*then)(struct call *call))
{
    struct hashing_run *run = allocate(sizeof *run);
    *run = (struct hashing_run){.job = {.rank = JOB_URGENT, .work = work, .done = done},
                                .call = call,
                                .users = users,
                                .then = then};
    go_on(run);
}
