#include "server/postgres/private_postgres.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "server/postgres/data_directory.h"
#include "server/postgres/postgres_cluster.h"
#include "server/postgres/postgres_programs.h"
#include "server/postgres/shell_word.h"
#include "store/offline/pgq_oids.h"
#include "store/offline/session.h"

enum {
    POLLS_PER_SECOND = 100,
    PREDECESSOR_WAIT_SECONDS = 120,
    SLOW_START_SECONDS = 5,
    FAST_SHUTDOWN_SECONDS = 60,
    IMMEDIATE_SHUTDOWN_SECONDS = 10,
};

struct private_postgres {
    struct data_directory directory;
    struct postgres_programs programs;
    char *conninfo;
    pid_t postmaster; /* 0 when there is none */
};

void private_postgres_forget_environment(void)
{
    for (char **entry = environ; *entry;) {
        size_t length = strcspn(*entry, "=");
        if (strncmp(*entry, "PG", 2) != 0 || strncmp(*entry, "PGQUE_", 6) == 0 ||
            !(*entry)[length]) {
            entry++;
            continue;
        }
        char *name = format_text("%.*s", (int)length, *entry);
        unsetenv(name);
        free(name);
        entry = environ;
    }
}

/* A path that is too long for a socket, or that would need quoting in a conninfo or a shell, is
 * replaced by one through our descriptor, which only this user and root can follow. */
static char *make_conninfo(const struct data_directory *directory)
{
    const size_t length_max =
        sizeof((struct sockaddr_un){0}).sun_path - sizeof("/" CLUSTER_NAME "/.s.PGSQL.5432");
    const char *path = directory->path;
    char alias[64];
    if (strlen(path) > length_max || !is_plain_word(path)) {
        snprintf(alias, sizeof alias, "/proc/%d/fd/%d", getpid(), directory->fd);
        path = alias;
    }
    return format_text(
        "host=%s/" CLUSTER_NAME " port=5432 user=" CLUSTER_ROLE " dbname=" CLUSTER_DATABASE, path);
}

static bool open_log(struct private_postgres *postgres, struct problem *problem)
{
    int directory_fd = postgres->directory.fd;
    if (renameat(directory_fd, CLUSTER_LOG_NAME, directory_fd, CLUSTER_LOG_NAME ".old") == 0 ||
        errno == ENOENT)
        postgres->programs.log_fd = openat(directory_fd, CLUSTER_LOG_NAME,
                                           O_RDWR | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return postgres->programs.log_fd >= 0 ||
           problem_set(problem,
                       "cannot write %s/" CLUSTER_LOG_NAME
                       ": %s; give --data-dir a directory that this "
                       "user can write",
                       postgres->directory.path, strerror(errno));
}

/* What privacy and durability rest on is set here, where no configuration file can override it. */
static bool launch(struct private_postgres *postgres, int wait_seconds, struct problem *problem)
{
    static const char *const arguments[] = {"postgres",
                                            "-D",
                                            POSTGRES_CLUSTER_PATH,
                                            "-k",
                                            POSTGRES_CLUSTER_PATH,
                                            "--cluster_name=pgque-amqp",
                                            "--listen_addresses=",
                                            "--port=5432",
                                            "--unix_socket_permissions=0700",
                                            "--fsync=on",
                                            "--synchronous_commit=on",
                                            "--full_page_writes=on",
                                            NULL};
    int cluster_fd = postgres_cluster_acquire(&postgres->directory, wait_seconds, problem);
    if (cluster_fd < 0)
        return false;
    pid_t child = postgres_programs_spawn(
        &postgres->programs,
        (struct postgres_call){.arguments = arguments, .cluster_fd = cluster_fd});
    if (child < 0)
        problem_set(problem,
                    "cannot start PostgreSQL: %s; check the limits on processes and memory",
                    strerror(errno));
    else
        postgres->postmaster = child;
    close(cluster_fd);
    return child > 0;
}

static bool is_running(struct private_postgres *postgres)
{
    if (postgres->postmaster &&
        waitpid(postgres->postmaster, &postgres->programs.status, WNOHANG) != 0)
        postgres->postmaster = 0;
    return postgres->postmaster != 0;
}

/* There is no deadline: recovery from a crash takes as long as the log that it replays. */
static bool await_ready(struct private_postgres *postgres, struct problem *problem)
{
    for (long polls = 0; is_running(postgres); polls++) {
        if (postgres_cluster_is_ready(&postgres->directory, postgres->postmaster))
            return true;
        if (polls == (long)SLOW_START_SECONDS * POLLS_PER_SECOND)
            log_info("waiting for the private PostgreSQL; its progress is in %s/" CLUSTER_LOG_NAME,
                     postgres->directory.path);
        usleep(1000000 / POLLS_PER_SECOND);
    }
    return postgres_cluster_explain(&postgres->directory, &postgres->programs,
                                    "the private PostgreSQL did not start", problem);
}

/* A failure does not stop the start, since the server itself works with any OIDs. */
static void renumber_pgq(const char *conninfo)
{
    struct blocking session;
    struct problem problem;
    if (!offline_open(&session, conninfo, "start", "--data-dir", &problem) ||
        !pgq_renumber_extension(&session, &problem))
        log_warning("pg_dump and pg_upgrade may leave out pgq's tables: %s", problem.text);
    else if (!pgq_renumber_tables(&session, &problem))
        log_warning("do not use pg_upgrade, which would lose the rows of pgq's tables: %s",
                    problem.text);
    offline_close(&session);
}

bool private_postgres_exists(const char *data_dir)
{
    char *path = format_text("%s/" CLUSTER_NAME "/PG_VERSION", data_dir);
    bool exists = access(path, F_OK) == 0 || errno == EACCES;
    free(path);
    return exists;
}

struct private_postgres *private_postgres_start(const char *data_dir, struct problem *problem)
{
    private_postgres_forget_environment();
    struct private_postgres *postgres = allocate_zeroed(sizeof *postgres);
    postgres->programs.log_fd = -1;
    if (!data_directory_open(&postgres->directory, data_dir, problem) ||
        !open_log(postgres, problem) ||
        !postgres_cluster_prepare(&postgres->directory, &postgres->programs, problem) ||
        !launch(postgres, PREDECESSOR_WAIT_SECONDS, problem) || !await_ready(postgres, problem)) {
        private_postgres_stop(postgres);
        return NULL;
    }
    postgres->conninfo = make_conninfo(&postgres->directory);
    renumber_pgq(postgres->conninfo);
    log_info("private PostgreSQL is running in %s; reach it with: psql '%s'",
             postgres->directory.path, postgres->conninfo);
    return postgres;
}

const char *private_postgres_conninfo(const struct private_postgres *postgres)
{
    return postgres->conninfo;
}

void private_postgres_suggest_upgrade(const struct private_postgres *postgres)
{
    postgres_installation_suggest_newer(postgres->programs.installation.major,
                                        postgres->directory.path);
}

void private_postgres_revive(struct private_postgres *postgres)
{
    if (is_running(postgres))
        return;
    struct problem problem;
    if (launch(postgres, 0, &problem))
        log_warning("the private PostgreSQL ended and is starting again; see %s/" CLUSTER_LOG_NAME,
                    postgres->directory.path);
    else
        log_warning("the private PostgreSQL is down: %s", problem.text);
}

static bool shut_down(struct private_postgres *postgres, int signal_number, int seconds)
{
    if (is_running(postgres))
        kill(postgres->postmaster, signal_number);
    for (int polls = 0; polls < seconds * POLLS_PER_SECOND && is_running(postgres); polls++)
        usleep(1000000 / POLLS_PER_SECOND);
    return !is_running(postgres);
}

void private_postgres_stop(struct private_postgres *postgres)
{
    if (!postgres)
        return;
    if (!shut_down(postgres, SIGINT, FAST_SHUTDOWN_SECONDS)) {
        log_warning("the private PostgreSQL did not shut down in time; it will recover from its "
                    "write-ahead log at the next start");
        if (!shut_down(postgres, SIGQUIT, IMMEDIATE_SHUTDOWN_SECONDS))
            shut_down(postgres, SIGKILL, 1);
    }
    if (postgres->programs.log_fd >= 0)
        close(postgres->programs.log_fd);
    data_directory_close(&postgres->directory);
    free(postgres->conninfo);
    free(postgres);
}
