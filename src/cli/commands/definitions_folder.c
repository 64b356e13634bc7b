#include "cli/commands/definitions_folder.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "cli/commands/definitions_file.h"

static bool is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static bool add_file(json_t *files, const char *path, struct problem *problem)
{
    json_t *document = definitions_read(path, problem);
    if (document)
        json_array_append_new(files, json_pack("{s:o, s:o}", "path", json_string_nocheck(path),
                                               "document", document));
    return document != NULL;
}

static bool add_directory(json_t *files, const char *directory, struct problem *problem)
{
    struct dirent **entries = NULL;
    int count = scandir(directory, &entries, is_visible, alphasort);
    bool is_read =
        count >= 0 || problem_set(problem, "cannot read %s: %s; check --load-definitions",
                                  directory, strerror(errno));
    for (int i = 0; i < count; i++) {
        char *path = format_text("%s/%s", directory, entries[i]->d_name);
        is_read = is_read && (is_directory(path) || add_file(files, path, problem));
        free(path);
        free(entries[i]);
    }
    free(entries);
    return is_read;
}

json_t *definitions_read_all(const char *path, struct problem *problem)
{
    json_t *files = json_array();
    if (is_directory(path) ? add_directory(files, path, problem) : add_file(files, path, problem))
        return files;
    json_decref(files);
    return NULL;
}
