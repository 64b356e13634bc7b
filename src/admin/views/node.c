#include "admin/views/node.h"

#include <ctype.h>
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/timer.h"

static char name[96];

void node_choose_name(uint16_t port)
{
    struct utsname system;
    uname(&system);
    for (char *at = system.nodename; *at; at++)
        if (!isgraph((unsigned char)*at))
            *at = '_';
    if (port == 5672 || port == 5671)
        snprintf(name, sizeof name, "pgque-amqp@%s", system.nodename);
    else
        snprintf(name, sizeof name, "pgque-amqp-%u@%s", port, system.nodename);
}

const char *node_name(void)
{
    return name;
}

/* The number at the start of a word, counted from 0, of a file's first line. */
static int64_t number_in(const char *path, int word)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    char line[128];
    const char *at = fgets(line, sizeof line, file);
    fclose(file);
    for (; at && word > 0; word--)
        at = strchr(at + 1, ' ');
    return at ? strtoll(at, NULL, 10) : 0;
}

static int64_t entries_in(const char *path)
{
    DIR *directory = opendir(path);
    if (!directory)
        return 0;
    int64_t count = 0;
    for (const struct dirent *entry; (entry = readdir(directory));)
        count += entry->d_name[0] != '.';
    closedir(directory);
    return count;
}

/* The user's limit, or else the system's. */
static int64_t most_threads(void)
{
    int64_t of_user = sysconf(_SC_CHILD_MAX);
    return of_user > 0 ? lesser(of_user, INT32_MAX) : number_in("/proc/sys/kernel/threads-max", 0);
}

static int64_t free_disk_bytes(const char *path)
{
    struct statvfs disk;
    return path && statvfs(path, &disk) == 0 ? (int64_t)(disk.f_bavail * disk.f_frsize)
                                             : NOT_MEASURED;
}

struct usage node_usage(const struct node *node)
{
    int64_t page = sysconf(_SC_PAGESIZE);
    return (struct usage){
        .resident_bytes = number_in("/proc/self/statm", 1) * page,
        .file_bytes = number_in("/proc/self/statm", 2) * page,
        .open_files = greater(entries_in("/proc/self/fd") - 1, 0), /* less the directory's own */
        .most_files = sysconf(_SC_OPEN_MAX),
        .threads = entries_in("/proc/self/task"),
        .most_threads = most_threads(),
        .runnable_tasks = number_in("/proc/loadavg", 3),
        .free_disk_bytes = free_disk_bytes(node->data_dir),
    };
}
