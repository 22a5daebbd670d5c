#include "format/input/survey.h"

#include "format/jsonl/objects.h"

#include <inttypes.h>

struct surveyor {
    const struct tfs_csv_dialect *dialect;
    struct tfs_type_survey *survey;
};

/* A string is text, unless it spells what JSON has no other way to write. */
static void add_string(struct tfs_guess *guess, struct tfs_slice text, struct tfs_spelling spelling)
{
    struct tfs_guess one = {0};
    tfs_guess_add(&one, text, spelling);
    guess->seen |= one.seen & (TFS_SEEN_NUMBER | TFS_SEEN_BOOLEAN) ? TFS_SEEN_TEXT : one.seen;
}

static void add_member(const struct tfs_csv_dialect *dialect, const struct tfs_json_member *member,
                       struct tfs_guess *guess)
{
    if (member->kind == TFS_JSON_NULL || tfs_slice_equal(member->text, dialect->null_text))
        guess->seen |= TFS_SEEN_GAP;
    else if (member->kind == TFS_JSON_NESTED || (guess->seen & TFS_SEEN_TEXT))
        guess->seen |= TFS_SEEN_TEXT;
    else if (member->kind == TFS_JSON_STRING)
        add_string(guess, member->text, dialect->spelling);
    else
        tfs_guess_add(guess, member->text, (struct tfs_spelling){0});
}

static int add_object(void *context, const struct tfs_json_object *object, struct tfs_error *error)
{
    struct surveyor *surveyor = context;
    struct tfs_type_survey *survey = surveyor->survey;
    survey->rows++;
    for (size_t i = 0; i < object->count; i++) {
        size_t number = i;
        if (tfs_keys_number(&survey->keys, object->members[i].key, &number, error) != 0)
            return tfs_context(error, "line %" PRIu64, object->line);
        add_member(surveyor->dialect, &object->members[i], &survey->guesses[number]);
    }
    return 0;
}

int tfs_jsonl_survey(const struct tfs_csv_layout *layout, const struct tfs_csv_piece *piece,
                     struct tfs_skips *skips, struct tfs_type_survey *survey,
                     struct tfs_error *error)
{
    struct surveyor surveyor = {&layout->dialect, survey};
    return tfs_json_visit(layout->dialect, piece, skips, add_object, &surveyor, error);
}
