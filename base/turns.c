#include "base/turns.h"

void tfs_turns_init(struct tfs_turns *turns, struct tfs_env *env, size_t count, int64_t term_us)
{
    *turns = (struct tfs_turns){.count = TFS_MIN(count, (size_t)TFS_MAX_TURNS), .term_us = term_us};
    tfs_monitor_init(&turns->monitor, env);
}

static int64_t now_us(const struct tfs_turns *turns)
{
    return turns->monitor.env->monotonic_us(turns->monitor.env);
}

static size_t first_to_lapse(const struct tfs_turns *turns)
{
    size_t first = 0;
    for (size_t i = 1; i < turns->count; i++)
        first = turns->until_us[i] < turns->until_us[first] ? i : first;
    return first;
}

struct tfs_turn tfs_turn_take(struct tfs_turns *turns)
{
    struct tfs_turn turn = {.turns = turns};
    if (turns == NULL)
        return turn;
    tfs_lock(&turns->monitor);
    while (turns->until_us[turn.index = first_to_lapse(turns)] > now_us(turns))
        tfs_wait_until(&turns->monitor, turns->until_us[turn.index]);
    turn.until_us = turns->until_us[turn.index] = now_us(turns) + turns->term_us;
    tfs_unlock(&turns->monitor);
    return turn;
}

/* It does nothing to a turn that has lapsed and gone to another. */
static void set_end(struct tfs_turn *turn, int64_t until_us)
{
    struct tfs_turns *turns = turn->turns;
    tfs_lock(&turns->monitor);
    if (turns->until_us[turn->index] == turn->until_us)
        turn->until_us = turns->until_us[turn->index] = until_us;
    if (until_us == 0)
        tfs_wake_one(&turns->monitor);
    tfs_unlock(&turns->monitor);
}

void tfs_turn_renew(struct tfs_turn *turn)
{
    if (turn->turns != NULL)
        set_end(turn, now_us(turn->turns) + turn->turns->term_us);
}

void tfs_turn_end(struct tfs_turn *turn)
{
    if (turn->turns != NULL)
        set_end(turn, 0);
    turn->turns = NULL;
}
