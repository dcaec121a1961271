// Times, sizes and counts as people type and read them.
#pragma once

#include <stdint.h>

#include "base/buf.h"
#include "base/error.h"

#define MICROSECOND 1000ULL
#define MILLISECOND 1000000ULL
#define SECOND 1000000000ULL

// "0.1" (seconds), "250us", "10ms", "2s", "5m", "3h", "7d"
MUST_USE struct error *parse_time(const char *text, uint64_t *nanoseconds);
// "512", "4k", "1m", "2g": powers of 1024
MUST_USE struct error *parse_size(const char *text, uint64_t *bytes);
MUST_USE struct error *parse_count(const char *text, uint64_t *count);

// Short text held by value, so that it can be a printf argument: `format_size(n).text`.
struct quantity {
    char text[32];
};

struct quantity format_duration(uint64_t nanoseconds); // "812ns", "1.25ms", "3m07s"
struct quantity format_size(uint64_t bytes);           // "4.2 MB"
struct quantity format_count(uint64_t count);          // "1,250,000"
