#include "store/location.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

bool is_run_id(const char *text) {
    static const char decimal[] = "0123456789";
    return strspn(text, decimal) == 8 && text[8] == 'T' && strspn(text + 9, decimal) == 6 &&
           text[15] == 'Z' && text[16] == '-' && strspn(text + 17, "0123456789abcdef") == 8 &&
           !text[RUN_ID_LENGTH];
}

// Returns the part of the path that the user gave, and sets `below` to the rest or NULL.
static const char *split_area(const struct location *location, enum area area, char **below) {
    static const char *const names[] = {
        [AREA_RUNS] = "trace",
        [AREA_NODE_RUNS] = "trace",
        [AREA_NODE_SNAPSHOTS] = "store/inputs",
        [AREA_CACHE] = "cache",
        [AREA_TRACES] = "trace",
        [AREA_GRAPHS] = "graphs",
        [AREA_DEBUG_SNAPSHOTS] = "inputs",
        [AREA_DEBUG_USERS] = "runs",
    };
    if (area == AREA_RUNS && location->log_dir) {
        *below = NULL;
        return location->log_dir;
    }
    if (area == AREA_DEBUG_SNAPSHOTS || area == AREA_DEBUG_USERS) {
        *below = str_copy(names[area]);
        return location->debug_dir;
    }
    if (area == AREA_TRACES || area == AREA_GRAPHS)
        *below = str_format("%s/__host__/%s", location->cluster, names[area]);
    else
        *below =
            str_format("%s/node%" PRIu64 "/%s", location->cluster, location->node, names[area]);
    return location->data_root;
}

char *area_path(const struct location *location, enum area area) {
    AUTO_FREE char *below = NULL;
    const char *root = split_area(location, area, &below);
    return below ? str_format("%s/%s", root, below) : str_copy(root);
}

struct error *area_open(const struct location *location, enum area area,
                        struct directory *directory) {
    AUTO_FREE char *below = NULL;
    const char *root = split_area(location, area, &below);
    return error_unless(directory_open(root, below, directory), ENOENT);
}

struct error *area_make(const struct location *location, enum area area, struct names *made,
                        struct directory *directory) {
    AUTO_FREE char *below = NULL;
    const char *root = split_area(location, area, &below);
    return directory_make(root, below, made, directory);
}

static PRINTF_LIKE(1) struct file_name format_name(const char *format, ...) {
    struct file_name name;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name.text, sizeof name.text, format, arguments);
    va_end(arguments);
    return name;
}

struct file_name trace_link_name(const char *id) {
    return format_name("trace_%s.json", id);
}

struct file_name graph_name(const char *id) {
    return format_name("graph_%s.txt", id);
}

struct file_name closed_part_name(uint64_t part, bool compressed) {
    return format_name("calls.%06" PRIu64 ".jsonl%s", part, compressed ? ".zst" : "");
}
