// A flame graph as an SVG picture with no script, callers above their callees.
#include <xxhash.h>

#include "base/order.h"
#include "base/text.h"
#include "base/units.h"
#include "query/describe.h"
#include "query/omissions.h"
#include "report/formats.h"
#include "report/graphs/timed_paths.h"
#include "report/markup.h"
#include "report/notes.h"

// In pixels.
enum {
    WIDTH = 1200,
    MARGIN = 12,
    INNER_WIDTH = WIDTH - 2 * MARGIN,
    ROW = 18,
    HEADING = 52,
};
#define CHARACTER_WIDTH 6.65
#define NARROWEST_BAR 0.1

enum {
    LONGEST_TITLE = 500
};

struct flame {
    struct output *out;
    const struct paths *paths;
    enum time_source source;
    uint64_t least; // the total of the narrowest bar
    unsigned top;   // of the root's bar
};

static void add_color(struct buf *out, const struct path *path) {
    const char *label = path_label(path);
    unsigned hash = XXH32(label, strlen(label), 0);
    if (text_starts_with(label, "[waiting"))
        buf_add_text(out, "#a9c8f5");
    else if (path->function && *label != '[')
        buf_printf(out, "#%02x%02x%02x", 240 + (hash & 15), 135 + (hash >> 4 & 0xfff) % 85,
                   85 + (hash >> 16) % 45);
    else
        buf_add_text(out, "#d5d9e2");
}

static void write_bar(const struct flame *flame, const struct path *path, uint64_t offset) {
    struct buf *out = &flame->out->buf;
    struct slice label = slice_of(path_label(path));
    double whole = (double)flame->paths->root.total, share = (double)path->total / whole;
    double x = MARGIN + INNER_WIDTH * (double)offset / whole, width = INNER_WIDTH * share;
    unsigned y = flame->top + path->depth * ROW;

    buf_add_text(out, "<g><title>");
    markup_add_xml(out, label, LONGEST_TITLE);
    buf_printf(out, " (%s, %.1f%%", format_duration(path->total).text, 100 * share);
    if (path->calls)
        buf_printf(out, ", %s", describe_count(path->calls, "call").text);
    buf_printf(out, ")</title><rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%u\" fill=\"", x, y,
               width > 3 ? width - 1 : width, ROW - 1);
    add_color(out, path);
    buf_add_text(out, "\" rx=\"2\"/>");
    double room = (width - 8) / CHARACTER_WIDTH;
    if (room >= 3) {
        buf_printf(out, "<text x=\"%.1f\" y=\"%u\">", x + 4, y + 12);
        AUTO(buf_deinit) struct buf name = {0};
        describe_function_name(&name, path_label(path), (size_t)room);
        markup_add_xml(out, buf_slice(&name), (size_t)room);
        buf_add_text(out, "</text>");
    }
    buf_add_text(out, "</g>\n");
    output_commit(flame->out);
}

static void write_bars(const struct flame *flame) {
    AUTO(vec_deinit) VEC(uint64_t) offsets = {0}; // where the next bar at each depth starts
    VEC_PUSH(&offsets, 0);
    for (const struct path *path = &flame->paths->root; path;
         path = path_next(path, flame->least)) {
        uint64_t offset = offsets.items[path->depth];
        write_bar(flame, path, offset);
        offsets.items[path->depth] += path->total;
        offsets.count = path->depth + 1;
        VEC_PUSH(&offsets, offset);
    }
}

static void add_caption(struct buf *out, const char *class, unsigned y, struct slice text) {
    buf_printf(out, "<text class=\"%s\" x=\"%u\" y=\"%u\">", class, MARGIN, y);
    markup_add_xml(out, text, LONGEST_TITLE);
    buf_add_text(out, "</text>\n");
}

static void write_heading(const struct flame *flame, const struct run_facts *facts,
                          struct slice notes) {
    struct buf *out = &flame->out->buf;
    uint64_t total = flame->paths->root.total;
    uint32_t deepest = 0;
    for (const struct path *path = &flame->paths->root; path; path = path_next(path, flame->least))
        deepest = MAX(path->depth, deepest);
    unsigned height = flame->top + (deepest + 1) * ROW + MARGIN;
    buf_printf(out,
               "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
               "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%u\" height=\"%u\""
               " viewBox=\"0 0 %u %u\">\n"
               "<style>text{font:11px monospace;fill:#1b2130}"
               " .heading{font:bold 15px sans-serif} .caption{font:12px sans-serif;fill:#667085}"
               " .note{font:12px sans-serif;fill:#b25e00} g:hover rect{stroke:#1b2130}</style>\n"
               "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
               WIDTH, height, WIDTH, height);
    AUTO_FREE char *heading = str_format("Flame graph of %s", facts->run ?: facts->path);
    static const char *const meanings[] = {
        [TIME_OF_RUN] = "in traced calls, over all threads, the probes' cost included",
        [TIME_ON_CPU] = "on a CPU, from samples of all threads",
        [TIME_ON_WALL] = "on a CPU or waiting, from samples and waits of all threads",
    };
    AUTO_FREE char *caption =
        str_format("%s %s", format_duration(total).text, meanings[flame->source]);
    add_caption(out, "heading", 24, slice_of(heading));
    add_caption(out, "caption", 42,
                slice_of(total           ? caption
                         : flame->source ? "no samples"
                                         : "no calls"));
    unsigned y = 42;
    for (struct slice note; notes_next(&notes, &note);)
        add_caption(out, "note", y += ROW, note);
}

struct error *report_flame(struct walk *walk, struct output *out) {
    AUTO(timed_paths_deinit) struct timed_paths timed = {0};
    TRY(timed_paths_collect(&timed, walk));
    AUTO(buf_deinit) struct buf notes = {0};
    omissions_describe(&notes, walk_facts(walk), "");

    uint64_t least = (uint64_t)((double)timed.paths.root.total * NARROWEST_BAR / INNER_WIDTH) + 1;
    struct flame flame = {out, &timed.paths, timed.source, least, HEADING};
    for (struct slice rest = buf_slice(&notes), note; notes_next(&rest, &note);)
        flame.top += ROW;
    write_heading(&flame, walk_facts(walk), buf_slice(&notes));
    if (timed.paths.root.total)
        write_bars(&flame);
    buf_add_text(&out->buf, "</svg>\n");
    return NULL;
}
