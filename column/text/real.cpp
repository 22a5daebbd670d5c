#include "column/text/real.h"

#include <cerrno>
#include <charconv>
#include <cmath>
#include <limits>

namespace
{

/* All NaNs print alike, so only one of them is ever read. */
template <typename Real> Real canonical(Real value)
{
    return std::isnan(value) ? std::numeric_limits<Real>::quiet_NaN() : value;
}

template <typename Real> char *print(char *out, Real value)
{
    Real magnitude = std::fabs(value);
    bool plain = magnitude == 0 || (magnitude >= Real(1e-4) && magnitude < Real(1e15));
    auto format = plain ? std::chars_format::fixed : std::chars_format::scientific;
    return std::to_chars(out, out + TFS_REAL_BYTES, canonical(value), format).ptr;
}

template <typename Real> int scan(const char *text, const char *end, double *out)
{
    Real value = 0;
    auto result = std::from_chars(text, end, value);
    /* from_chars also takes "nan(anything)". */
    if (text == end || result.ptr != end || end[-1] == ')')
        return EINVAL;
    *out = canonical(value);
    return result.ec == std::errc() ? 0 : ERANGE;
}

} // namespace

char *tfs_real_print(char *out, double value, bool is_float)
{
    return is_float ? print(out, static_cast<float>(value)) : print(out, value);
}

int tfs_real_scan(const char *text, size_t size, bool is_float, double *out)
{
    return is_float ? scan<float>(text, text + size, out) : scan<double>(text, text + size, out);
}
