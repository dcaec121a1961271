// A run that meets far more programs than it can keep open.
#include <sys/resource.h>

#include "plan/planner.h"
#include "target/objects.h"
#include "tests/unit/scratch.h"

enum {
    DESCRIPTORS = 64,
    PROGRAMS = 3 * DESCRIPTORS,
};

static void forget(void *planner, struct object *object) {
    planner_forget_file(planner, object);
}

// Plans a program as if it ran now, and then ended.
static const struct function_plan *run(struct planner *planner, struct objects *objects,
                                       const char *path) {
    AUTO(vec_deinit) object_list files = {0};
    assert_null(objects_add_program(objects, path, &files));
    objects_add_needed(objects, 0, &files);
    objects_close_idle(objects, &files, forget, planner);
    const struct file_plan *plan;
    assert_null(planner_plan_file(planner, &(struct image){files.items, .count = files.count},
                                  files.items[0], &plan));
    assert_int_equal(plan->function_count, 1);
    return plan->functions[0];
}

static void old_files_are_closed_and_can_come_back(void **state) {
    (void)state;
    write_file("a.cc", "int twice(int n) { return 2 * n; } int main() { return twice(0); }");
    shell("g++ -g -o prog a.cc && tee $(seq %d) < prog > /dev/null", PROGRAMS);
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &before), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTORS, before.rlim_max}), 0);

    AUTO(objects_destroyp) struct objects *objects = objects_create(&(struct debug_search){0});
    struct plan_options options = {.functions = {(const char *[]){"twice"}, 1}};
    AUTO(planner_destroyp) struct planner *planner = NULL;
    assert_null(planner_create(&options, &planner));
    const struct function_plan *first = run(planner, objects, "prog"), *last = NULL;
    AUTO_FREE char *path = NULL;
    for (int i = 1; i <= PROGRAMS; i++) {
        free(path);
        path = str_format("%d", i);
        last = run(planner, objects, path);
    }
    assert_string_equal(first->name, "twice");
    assert_string_equal(basename(first->position.file), "a.cc");
    assert_string_equal(basename(object_path(first->object)), "prog");
    AUTO(error_destroyp) struct error *closed = object_check_unchanged(first->object);
    assert_non_null(closed);

    const struct function_plan *again = run(planner, objects, "prog");
    assert_ptr_not_equal(again->object, first->object);
    assert_string_equal(again->signature, "int twice(int n)");
    assert_ptr_equal(run(planner, objects, path), last); // a recent one is not planned again
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &before), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {SCRATCH_TEST(old_files_are_closed_and_can_come_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
