#include "store/overview.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "store/reader.h"

enum {
    // The command is in a `proc` line, which comes before the calls.
    FIRST_RECORDS = 100,
};

void overview_deinit(struct overview *overview) {
    names_deinit(&overview->command);
    free(overview->status);
}

static char *text_of(struct slice value) {
    struct buf text = {0};
    json_scan_add_text(&text, value);
    return buf_take(&text);
}

static void set_command(struct slice words, struct overview *overview) {
    for (struct json_scan_items word = json_scan_items(words); json_scan_next(&word);)
        VEC_PUSH(&overview->command.list, text_of(word.value));
}

static int64_t count_failures(struct slice summary) {
    int64_t count = 0;
    json_scan_i64(json_scan_member(summary, "failures_omitted"), &count);
    if (count < 0 || count > INT64_MAX - RUN_SUMMARY_LIMIT)
        return -1;
    for (struct json_scan_items item = json_scan_items(json_scan_member(summary, "failures"));
         json_scan_next(&item);)
        count++;
    return count;
}

static struct error *read_summary(const struct stored_run *run, struct overview *overview) {
    AUTO(buf_deinit) struct buf text = {0};
    TRY(stored_run_read_summary(run, &text));
    struct slice summary = json_scan_check(buf_slice(&text));
    struct slice status = json_scan_member(summary, "status");
    if (json_scan_type(status) != JSON_SCAN_STRING)
        return NULL;
    overview->status = text_of(status);
    overview->failures = count_failures(summary);
    set_command(json_scan_member(summary, "command"), overview);
    json_scan_i64(json_scan_member(summary, "exit_code"), &overview->exit_code);
    json_scan_i64(json_scan_member(summary, "calls"), &overview->calls);
    json_scan_i64(json_scan_member(summary, "wall_ms"), &overview->wall_ms);
    return NULL;
}

static struct error *read_first_records(const char *path, struct overview *overview) {
    AUTO(reader_destroyp) struct reader *reader = NULL;
    TRY(reader_create(path, &reader));
    const struct record *record;
    for (int i = 0;
         i < FIRST_RECORDS && !overview->command.list.count && (record = reader_next(reader)); i++)
        if (record->kind == RECORD_PROC)
            set_command(json_scan_member(record->line, KEY_CMD), overview);
    return NULL;
}

static struct error *measure(const struct stored_run *run, uint64_t *bytes) {
    AUTO(directory_deinit) struct directory directory = {0};
    AUTO(names_deinit) struct names names = {0};
    TRY(stored_run_open(run, &directory));
    TRY(directory_list(&directory, &names));
    VEC_FOREACH (name, &names.list) {
        struct stat status;
        if (fstatat(directory.fd, *name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(status.st_mode))
            *bytes += status.st_size;
    }
    return NULL;
}

void overview_init(const struct stored_run *run, struct overview *overview) {
    *overview = (struct overview){.state = stored_run_state(run),
                                  .exit_code = -1,
                                  .calls = -1,
                                  .failures = -1,
                                  .wall_ms = -1};
    error_destroy(measure(run, &overview->bytes) ?: read_summary(run, overview));
    if (!overview->command.list.count)
        error_destroy(read_first_records(run->path, overview));
}
