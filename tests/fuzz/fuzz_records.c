// Any bytes, taken as records, give an error or a report: valid JSON from the commands that answer
// in JSON, and text that can't steer a terminal from the others. The first byte picks the report.
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/io.h"
#include "report/data/trace.h"
#include "report/diff/diff.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct memory_file {
    int fd;
    char path[32];
};

static void memory_file_deinit(struct memory_file *file) {
    close(file->fd);
}

static struct memory_file memory_file_with(const uint8_t *data, size_t size) {
    struct memory_file file = {.fd = memfd_create("records", 0)};
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
    if (file.fd < 0 || write(file.fd, data, size) != (ssize_t)size)
        abort();
    return file;
}

static struct error *trace_tail(struct walk *walk, struct output *out) {
    return report_trace(walk, &(struct trace_options){.tail = 3, .limit = 2}, out);
}

static struct error *trace_stable(struct walk *walk, struct output *out) {
    return report_trace(walk, &(struct trace_options){.stable = true}, out);
}

// The other run, for the reports that take two.
static struct walk *second_walk;

static struct error *diff_as(bool json, struct walk *walk, struct output *out) {
    bool differ;
    return report_diff(walk, second_walk, &(struct diff_options){.json = json, .timing = true}, out,
                       &differ);
}

static struct error *diff_json(struct walk *walk, struct output *out) {
    return diff_as(true, walk, out);
}

static struct error *diff_text(struct walk *walk, struct output *out) {
    return diff_as(false, walk, out);
}

// It is binary, so only the making of it is checked.
static struct error *pprof_unread(struct walk *walk, struct output *out) {
    TRY(report_pprof(walk, out));
    TRY(output_finish(out));
    return error_create("not text");
}

static const struct {
    report_format *format;
    bool is_json;
} reports[] = {
    {trace_tail, true},        {trace_stable, true},  {report_trace_stats, true},
    {diff_json, true},         {diff_text, false},    {report_text, false},
    {report_tree, false},      {report_tags, false},  {report_stacks, false},
    {report_processes, false}, {report_graph, false}, {report_csv, false},
    {report_folded, false},    {report_flame, false}, {report_chrome, true},
    {report_html, false},      {pprof_unread, false},
};

static struct error *write_report(report_format *format, const uint8_t *data, size_t size,
                                  bool filtered, struct buf *written) {
    static const struct filter_options filter = {
        .contains = "1", .since = "1us", .samples = TIME_ON_WALL};
    AUTO(memory_file_deinit)
    struct memory_file whole = memory_file_with(data, size),
                       half = memory_file_with(data + size / 2, size - size / 2),
                       result = memory_file_with(data, 0);
    AUTO(walk_destroyp) struct walk *walk = NULL, *other = NULL;
    TRY(walk_create(whole.path, filtered ? &filter : NULL, &walk));
    TRY(walk_create(half.path, NULL, &other));
    second_walk = other;
    AUTO(output_deinit) struct output out = {.fd = result.fd, .name = "the result"};
    TRY(format(walk, &out));
    TRY(output_finish(&out));
    return io_read_path(result.path, SIZE_MAX, written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!size)
        return 0;
    size_t choice = data[0] % ARRAY_SIZE(reports);
    AUTO(buf_deinit) struct buf written = {0};
    AUTO(error_destroyp)
    struct error *error =
        write_report(reports[choice].format, data + 1, size - 1, data[0] & 0x80, &written);
    if (error)
        return 0;
    if (strchr(buf_text(&written), '\033') || strlen(written.data) != written.length)
        abort();
    // A value as deep as the limit lies deeper than that in an answer.
    size_t openers = 0;
    for (size_t i = 0; i < size; i++)
        openers += data[i] == '[' || data[i] == '{';
    if (reports[choice].is_json && openers < JSON_SCAN_MAX_DEPTH - 5 &&
        !json_scan_check(buf_slice(&written)).length)
        abort();
    return 0;
}
