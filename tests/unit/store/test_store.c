// What is hard to arrange through the program: races, exact orders and exact counts.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/text.h"
#include "store/gc.h"
#include "store/snapshots.h"
#include "store/writer.h"

struct fixture {
    char root[sizeof "/tmp/tracer-store-XXXXXX"];
    struct location location;
    struct run *run;
    struct writer *writer;
    atomic_bool done;
    atomic_int faults;
};

static void must(struct error *error) {
    if (error)
        fail_msg("%s", error_message(error));
}

static int set_up(void **state) {
    struct fixture *fixture = *state = NEW(struct fixture);
    *fixture = (struct fixture){.root = "/tmp/tracer-store-XXXXXX"};
    fixture->location = (struct location){.data_root = mkdtemp(fixture->root), .cluster = "c"};
    must(run_create(&fixture->location, NULL, &fixture->run));
    return 0;
}

static int tear_down(void **state) {
    AUTO_FREE struct fixture *fixture = *state;
    writer_destroy(fixture->writer);
    run_destroy(fixture->run);
    AUTO(directory_deinit) struct directory parent = {0};
    const char *name;
    uint64_t bytes = 0;
    must(directory_open_parent(fixture->root, &parent, &name));
    must(directory_remove(&parent, name, &bytes));
    return 0;
}

static void add_lines(struct writer *writer, uint64_t count) {
    for (uint64_t i = 0; i < count; i++) {
        buf_printf(writer_buffer(writer), "{\"p\":\"x\",\"n\":%" PRIu64 ",\"pad\":\"%70s\"}\n", i,
                   "");
        writer_commit(writer);
    }
}

static void runs_of_one_second_keep_their_order(void **state) {
    struct fixture *fixture = *state;
    for (int i = 0; i < 20; i++) {
        struct run *run;
        must(run_create(&fixture->location, NULL, &run));
        AUTO(stored_run_deinit) struct stored_run newest = {0};
        must(catalog_resolve(&fixture->location, NULL, &newest));
        assert_string_equal(newest.id, run_id(run));
        assert_int_equal(stored_run_state(&newest), RUN_RECORDING);
        run_destroy(run);
        assert_int_equal(stored_run_state(&newest), RUN_INTERRUPTED);
    }
}

static void *watch_current_part(void *context) {
    struct fixture *fixture = context;
    while (!fixture->done) {
        char start[sizeof "{\"p\":\"meta\""] = "";
        AUTO_CLOSE int fd = openat(run_directory(fixture->run), RUN_RECORDS, O_RDONLY);
        if (fd < 0 || read(fd, start, sizeof start - 1) < 0 ||
            !text_equal(start, "{\"p\":\"meta\""))
            fixture->faults++;
    }
    return NULL;
}

static void the_current_part_is_always_there_with_its_meta_line(void **state) {
    struct fixture *fixture = *state;
    struct writer_options options = {.rotate_size = 1000, .rotate_keep = 2, .compress = true};
    must(writer_create(fixture->run, &options, &fixture->writer));
    pthread_t watcher;
    pthread_create(&watcher, NULL, watch_current_part, fixture);
    add_lines(fixture->writer, 5000);
    writer_finish(fixture->writer);
    fixture->done = true;
    pthread_join(watcher, NULL);
    assert_int_equal(fixture->faults, 0);
    assert_in_range(writer_part(fixture->writer), 400, 600);
    AUTO(names_deinit) struct names names = {0};
    must(directory_list(run_files(fixture->run), &names));
    assert_int_equal(names.list.count, 4); // the log, the current part and two closed ones
}

static void restate_much(void *context) {
    add_lines(((struct fixture *)context)->writer, 100);
}

static void restating_more_than_a_part_holds_does_not_rotate_at_every_line(void **state) {
    struct fixture *fixture = *state;
    struct writer_options options = {
        .rotate_size = 1000, .part_begun = restate_much, .context = fixture};
    must(writer_create(fixture->run, &options, &fixture->writer));
    add_lines(fixture->writer, 1000);
    assert_in_range(writer_part(fixture->writer), 9, 12);
}

// Writes far more than the backlog holds to `ends[1]`, which is read only afterwards.
static void check_stalled_reader(struct fixture *fixture, int ends[2], bool is_told) {
    enum {
        LINES = 300000
    };
    AUTO_FREE char *target = str_format("/dev/fd/%d", ends[1]);
    must(writer_create(fixture->run, &(struct writer_options){.stream = target}, &fixture->writer));
    assert_false(fcntl(ends[1], F_GETFL) & O_NONBLOCK);
    close(ends[1]);
    add_lines(fixture->writer, LINES);
    writer_finish(fixture->writer);

    AUTO(buf_deinit) struct buf got = {0};
    must(io_read(ends[0], "the stream", SIZE_MAX / 2, &got));
    close(ends[0]);
    assert_true(text_ends_with(buf_text(&got), "}\n"));
    uint64_t lines = 0;
    for (size_t i = 0; i < got.length; i++)
        lines += got.data[i] == '\n';
    assert_in_range(lines, 10, LINES / 2);
    if (!is_told)
        return;
    const char *skipped = strstr(got.data, "\"lines\":") ?: "\"lines\":0";
    // Beside the lines added, there are `meta` and `skipped`.
    assert_int_equal(lines + strtoull(skipped + strlen("\"lines\":"), NULL, 10), LINES + 2);
}

static void a_stalled_pipe_is_told_exactly_what_it_missed(void **state) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    check_stalled_reader(*state, ends, true);
}

static void a_stalled_socket_ends_with_a_whole_line(void **state) {
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    check_stalled_reader(*state, ends, false);
}

static void *collect_until_done(void *context) {
    struct fixture *fixture = context;
    while (!fixture->done) {
        struct gc_result result;
        must(gc_collect(&fixture->location, &(struct gc_options){0}, NULL, &result));
        fixture->faults += (int)result.errors;
    }
    return NULL;
}

static void store_numbers(struct run *run, int count) {
    struct snapshots *snapshots = snapshots_create(run);
    for (int i = 0; i < count; i++) {
        struct slice bytes = {(const char *)&i, sizeof i};
        if (!snapshots_reuse(snapshots, snapshot_hash(bytes), bytes))
            must(snapshots_write(snapshots, snapshot_hash(bytes), bytes));
    }
    snapshots_destroy(snapshots);
}

static void gc_spares_snapshots_that_a_run_takes_up_meanwhile(void **state) {
    enum {
        COUNT = 500
    };
    struct fixture *fixture = *state;
    for (int round = 0; round < 5; round++) {
        store_numbers(fixture->run, COUNT);
        run_destroy(fixture->run);
        must(run_create(&fixture->location, NULL, &fixture->run));
        pthread_t collector;
        fixture->done = false;
        pthread_create(&collector, NULL, collect_until_done, fixture);
        store_numbers(fixture->run, COUNT);
        fixture->done = true;
        pthread_join(collector, NULL);
        for (int i = 0; i < COUNT; i++) {
            AUTO(buf_deinit) struct buf bytes = {0};
            uint64_t hash = snapshot_hash((struct slice){(const char *)&i, sizeof i});
            must(snapshot_read(&fixture->location, NULL, hash, &bytes));
        }
    }
    assert_int_equal(fixture->faults, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(runs_of_one_second_keep_their_order),
        TEST(the_current_part_is_always_there_with_its_meta_line),
        TEST(restating_more_than_a_part_holds_does_not_rotate_at_every_line),
        TEST(a_stalled_pipe_is_told_exactly_what_it_missed),
        TEST(a_stalled_socket_ends_with_a_whole_line),
        TEST(gc_spares_snapshots_that_a_run_takes_up_meanwhile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
