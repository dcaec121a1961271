#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <strings.h>

struct unit {
    const char *suffix;
    uint64_t scale;
};

// A decimal number, perhaps with a fraction, and one of the suffixes.
static bool parse_scaled(const char *text, const struct unit *units, size_t count,
                         uint64_t *value) {
    unsigned __int128 number = 0, divisor = 1;
    bool in_fraction = false;
    unsigned digits = 0;
    for (; isdigit((unsigned char)*text) || (*text == '.' && !in_fraction); text++) {
        if (*text == '.') {
            in_fraction = true;
            continue;
        }
        if (++digits > 22)
            return false;
        number = number * 10 + (*text - '0');
        divisor *= in_fraction ? 10 : 1;
    }
    for (size_t i = 0; digits && i < count; i++) {
        if (strcasecmp(text, units[i].suffix) == 0) {
            number = number * units[i].scale / divisor;
            *value = (uint64_t)number;
            return number <= INT64_MAX;
        }
    }
    return false;
}

struct error *parse_time(const char *text, uint64_t *nanoseconds) {
    static const struct unit units[] = {
        {"", SECOND},  {"ns", 1},          {"us", MICROSECOND},  {"ms", MILLISECOND},
        {"s", SECOND}, {"m", 60 * SECOND}, {"h", 3600 * SECOND}, {"d", 86400 * SECOND},
    };
    if (parse_scaled(text, units, ARRAY_SIZE(units), nanoseconds))
        return NULL;
    return error_create("'%s' is not a time: write seconds (0.1), or 250us, 10ms, 2s, 5m, 3h, 7d",
                        text);
}

struct error *parse_size(const char *text, uint64_t *bytes) {
    static const struct unit units[] = {{"", 1}, {"k", 1 << 10}, {"m", 1 << 20}, {"g", 1 << 30}};
    if (parse_scaled(text, units, ARRAY_SIZE(units), bytes))
        return NULL;
    return error_create("'%s' is not a size: write bytes (512), or 4k, 16m, 1g", text);
}

struct error *parse_count(const char *text, uint64_t *count) {
    if (!strchr(text, '.') && parse_scaled(text, &(struct unit){"", 1}, 1, count))
        return NULL;
    return error_create("'%s' is not a whole number of 0 or more", text);
}

struct quantity format_duration(uint64_t nanoseconds) {
    struct quantity out;
    uint64_t seconds = nanoseconds / SECOND;
    if (nanoseconds < MICROSECOND) {
        snprintf(out.text, sizeof out.text, "%" PRIu64 "ns", nanoseconds);
    } else if (seconds >= 3600) {
        snprintf(out.text, sizeof out.text, "%" PRIu64 "h%02" PRIu64 "m", seconds / 3600,
                 seconds / 60 % 60);
    } else if (seconds >= 60) {
        snprintf(out.text, sizeof out.text, "%" PRIu64 "m%02" PRIu64 "s", seconds / 60,
                 seconds % 60);
    } else {
        static const char *const suffixes[] = {"us", "ms", "s"};
        double value = (double)nanoseconds / 1000;
        size_t unit = 0;
        for (; value >= 999.5 && unit < 2; unit++)
            value /= 1000;
        int decimals = value < 9.995 ? 2 : value < 99.95;
        snprintf(out.text, sizeof out.text, "%.*f%s", decimals, value, suffixes[unit]);
    }
    return out;
}

struct quantity format_size(uint64_t bytes) {
    static const char *const suffixes[] = {"B", "KB", "MB", "GB", "TB"};
    struct quantity out;
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 1000 && unit + 1 < ARRAY_SIZE(suffixes); unit++)
        value /= 1000;
    snprintf(out.text, sizeof out.text, "%.*f %s", unit > 0, value, suffixes[unit]);
    return out;
}

struct quantity format_count(uint64_t count) {
    struct quantity out = {{0}};
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count), at = 0;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            out.text[at++] = ',';
        out.text[at++] = digits[i];
    }
    return out;
}
