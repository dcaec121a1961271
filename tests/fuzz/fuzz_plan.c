// Plans every function and some marks of a damaged ELF file.
#include <assert.h>
#include <sys/mman.h>

#include "base/io.h"
#include "plan/planner.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// A probe outside the file's code, or a list that jumps out of itself, would reach the kernel.
static void check_site(const struct file_plan *plan, const struct site *site) {
    uint64_t offset;
    assert(object_code_offset(plan->object, site->address, &offset) && offset == site->offset);
    assert(site->spec.frame_register < CPU_REGISTER_COUNT);
    for (int64_t i = 0; i < site->spec.op_count; i++) {
        const struct read_op *op = &site->ops[i];
        assert(op->to < SLOT_COUNT && op->a < SLOT_COUNT && op->b < SLOT_COUNT);
        if (op->code >= READ_JUMP_EQUAL)
            assert(i + 1 + op->immediate >= 0 && i + 1 + op->immediate <= site->spec.op_count);
    }
}

static void check_sites(const struct file_plan *plan, struct site_list sites) {
    for (size_t i = 0; i < sites.count; i++)
        check_site(plan, sites.items[i]);
}

static void plan_with(struct object *object, const struct plan_options *options) {
    AUTO(planner_destroyp) struct planner *planner = NULL;
    if (planner_create(options, &planner))
        abort();
    struct image image = {.objects = &object, .count = 1};
    const struct file_plan *plan;
    error_destroy(planner_plan_file(planner, &image, object, &plan));
    planner_explain(planner, &image);

    check_sites(plan, plan->marks);
    check_sites(plan, plan->hooks);
    for (size_t i = 0; i < plan->function_count; i++) {
        check_site(plan, plan->functions[i]->entry);
        check_sites(plan, plan->functions[i]->inner);
        check_sites(plan, plan->functions[i]->exits);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const FUNCTIONS[] = {"*", "Box::get", "missing"};
    static const char *const MARKS[] = {"seed.c:9,n,total", "seed.cpp:7,this", "usdt:seed:step"};

    AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);
    if (fd < 0 || io_write(fd, "input", (struct slice){(const char *)data, size}))
        abort();
    AUTO(object_destroyp) struct object *object = NULL;
    AUTO(error_destroyp)
    struct error *error = object_open(take_fd(&fd), "input", &(struct debug_search){0}, &object);
    if (error)
        return 0;

    struct plan_options options = {.values = {.capture_max = 4096, .vectors = true}};
    plan_with(object, &options);
    options.functions = (struct strings){FUNCTIONS, ARRAY_SIZE(FUNCTIONS)};
    options.marks = (struct strings){MARKS, ARRAY_SIZE(MARKS)};
    plan_with(object, &options);
    return 0;
}
