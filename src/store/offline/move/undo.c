#include "store/offline/move/undo.h"

#include <stdio.h>
#include <stdlib.h>

#include "store/offline/move/copy.h"
#include "store/offline/move/database.h"
#include "store/offline/move/query.h"

/* Before our schema is installed, which would bring a second adapter. */
static bool put_adapter_back(struct blocking *session, struct problem *problem)
{
    bool is_aside = false;
    return query_gives(session, "is_adapter_aside", NULL, "true", &is_aside, problem) &&
           (!is_aside || query_run(session, "put_adapter_back", NULL, problem));
}

static bool undo_source(struct blocking *session, struct problem *problem)
{
    if (!query_run(session, "check_undoable", NULL, problem) ||
        !query_run(session, "unmark", TEXTS("source"), problem) ||
        !blocking_script(session, "commit", problem))
        return false;
    puts("The mark is off, and the queues are as they were before the move. If another database "
         "got them, that is now a copy: do not serve both.");
    return true;
}

static bool undo_target(struct blocking *session, struct problem *problem)
{
    if (!query_run(session, "abandon_target", NULL, problem) ||
        !blocking_script(session, "commit", problem) ||
        !drop_moved_queues(session, "target", problem) ||
        !query_run(session, "empty_target", NULL, problem))
        return false;
    puts("What the unfinished move had brought here is removed. Its source keeps its mark.");
    return true;
}

bool move_undo(struct blocking *session, struct problem *problem)
{
    if (!database_lock_source(session, problem) || !put_adapter_back(session, problem) ||
        !database_enter(session, problem))
        return false;
    char *side = query_text(session, "marked_side", NULL, problem);
    bool is_undone = side != NULL;
    if (side && !*side)
        puts("This database has no mark of a move, so there is nothing to undo.");
    else if (side)
        is_undone = strcmp(side, "source") == 0 ? undo_source(session, problem)
                                                : undo_target(session, problem);
    free(side);
    return is_undone;
}
