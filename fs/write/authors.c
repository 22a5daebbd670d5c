#include "fs/write/authors.h"

#include <stdlib.h>
#include <utlist.h>

void tfs_authors_recognise(const struct tfs_author *authors, struct tfs_caller *caller)
{
    for (const struct tfs_author *author = authors; author != NULL; author = author->next) {
        if (author->attached)
            tfs_caller_recognise(caller, author->process);
    }
}

void tfs_authors_detach(struct tfs_author *authors, uint64_t owner)
{
    for (struct tfs_author *author = authors; author != NULL; author = author->next)
        author->attached &= author->owner != owner;
}

struct tfs_author *tfs_author_of_owner(struct tfs_author *authors, uint64_t owner)
{
    struct tfs_author *author = authors;
    while (author != NULL && !(author->open && author->owner == owner))
        author = author->next;
    return author;
}

struct tfs_author *tfs_author_of_process(struct tfs_author *authors, struct tfs_caller *caller)
{
    struct tfs_author *author = authors;
    while (author != NULL &&
           !(author->open && tfs_process_equal(author->process, tfs_caller_process(caller))))
        author = author->next;
    return author;
}

/* In `{ echo header; cat body; } > rows.csv` the shell does not close before cat writes. */
static struct tfs_author *inherit(struct tfs_author *authors, struct tfs_caller *caller)
{
    for (struct tfs_author *author = authors; author != NULL; author = author->next) {
        if (author->open && tfs_caller_descends_from(caller, author->process)) {
            author->giver = author->process;
            return author;
        }
    }
    return NULL;
}

struct tfs_author *tfs_authors_take(struct tfs_author **authors, const struct tfs_sink *model,
                                    struct tfs_caller *caller)
{
    struct tfs_author *author = inherit(*authors, caller);
    if (author == NULL)
        LL_SEARCH_SCALAR(*authors, author, open, false);
    if (author != NULL)
        return author;
    author = calloc(1, sizeof *author);
    struct tfs_sink *sink = calloc(1, model->target->type->bytes);
    if (author == NULL || sink == NULL) {
        free(author);
        free(sink);
        return NULL;
    }
    *sink = *model;
    author->sink = sink;
    LL_APPEND(*authors, author);
    return author;
}

void tfs_authors_reset(struct tfs_author *authors, const struct tfs_sink *model)
{
    const struct tfs_sink_type *type = model->target->type;
    for (struct tfs_author *author = authors; author != NULL; author = author->next) {
        type->destroy(author->sink);
        memset(author->sink, 0, type->bytes);
        *author->sink = *model;
        author->open = false;
    }
}

void tfs_authors_destroy(struct tfs_author *authors)
{
    for (struct tfs_author *author = authors, *next; author != NULL; author = next) {
        next = author->next;
        author->sink->target->type->destroy(author->sink);
        free(author->sink);
        free(author);
    }
}
