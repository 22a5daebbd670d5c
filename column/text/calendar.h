/* The Gregorian calendar, from 0001 to 9999. Years are counted from March here, so that a leap day
 * is the last of its year. */
#pragma once

#include "base/util.h"

#define TFS_DAY_US (TFS_SECOND_US * 60 * 60 * 24)

enum {
    TFS_FIRST_DAY = -719162,       /* 0001-01-01, in days since 1970 */
    TFS_LAST_DAY = 2932896,        /* 9999-12-31 */
    TFS_DAYS_BEFORE_1970 = 719468, /* from 0000-03-01 */
    TFS_MARCH_TO_JANUARY_DAYS = 306,
    TFS_FOUR_YEARS_DAYS = 1461,
    TFS_FOUR_CENTURIES_DAYS = 146097
};

struct tfs_date {
    uint32_t year, month, day;
};

static inline bool tfs_date_exists(struct tfs_date date)
{
    static const uint8_t month_days[12] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if (date.year - 1 >= 9999 || date.month - 1 >= 12)
        return false;
    if (date.day - 1 < month_days[date.month - 1])
        return true;
    return date.month == 2 && date.day == 29 && date.year % (date.year % 100 == 0 ? 400 : 4) == 0;
}

/* The date must exist. */
static inline int64_t tfs_date_to_days(struct tfs_date date)
{
    static const uint16_t since_march[12] = {306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275};
    uint32_t year = date.year - (date.month <= 2);
    uint32_t before_year = year * TFS_FOUR_YEARS_DAYS / 4 - year / 100 + year / 400;
    return (int64_t)(before_year + since_march[date.month - 1] + date.day - 1) -
           TFS_DAYS_BEFORE_1970;
}

/* Returns the year, and sets `since_march` to the days since the last 1 March. */
static inline uint32_t tfs_year_of(int64_t days, uint32_t *since_march)
{
    /* In quarter days, centuries and years have whole lengths. */
    uint32_t quarters = ((uint32_t)days + TFS_DAYS_BEFORE_1970) * 4 + 3;
    uint32_t in_century = quarters % TFS_FOUR_CENTURIES_DAYS | 3;
    *since_march = in_century % TFS_FOUR_YEARS_DAYS / 4;
    return quarters / TFS_FOUR_CENTURIES_DAYS * 100 + in_century / TFS_FOUR_YEARS_DAYS +
           (*since_march >= TFS_MARCH_TO_JANUARY_DAYS);
}
