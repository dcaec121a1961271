#include "follow/planning.h"

#include "base/clock.h"
#include "base/mailbox.h"
#include "base/text.h"
#include "target/shadow_stack.h"

struct numbered_request {
    struct plan_request request;
    uint64_t number;
    uint64_t answers_taken; // when it was made
};

// A file of an answer that may not have been taken yet, and so is in no request's `in_use`.
struct answered_file {
    struct object *object;
    uint64_t request;
};

struct planning {
    struct planner *planner;
    struct objects *objects;
    struct mailbox requests, answers;
    uint64_t request_count, answers_taken;
    VEC(struct answered_file) answered; // for the planner's thread
    pthread_t thread;
    bool has_thread;
    _Atomic bool stopping;
};

void image_plan_destroy(struct image_plan *plan) {
    if (!plan)
        return;
    error_destroy(plan->error);
    error_destroy(plan->option_error);
    vec_deinit(&plan->files);
    vec_deinit(&plan->inodes);
    free(plan);
}

static void note_imports(struct object *object, struct image_plan *plan) {
    struct strings imports = object_imports(object);
    for (size_t i = 0; i < imports.count; i++) {
        const char *name = imports.items[i];
        plan->uses_longjmp |= strstr(name, "longjmp") != NULL;
        plan->ends_threads |= text_equal(name, "pthread_exit") || text_equal(name, "thrd_exit") ||
                              text_equal(name, "pthread_cancel");
    }
}

static struct image image_of(pid_t pid, enum process_role role, const object_list *files) {
    return (struct image){files->items, files->count, role,
                          process_may_use_shadow_stack(pid, files->items[0])};
}

static void plan_files(struct planner *planner, const struct image *image,
                       struct image_plan *plan) {
    plan->wanted = planner_wants_program(planner, image);
    plan->hazards = planner_hazards(planner, image).kinds;
    for (size_t i = 0; i < image->count; i++) {
        const struct file_plan *file;
        error_keep_first(&plan->option_error,
                         planner_plan_file(planner, image, image->objects[i], &file));
        VEC_PUSH(&plan->files, file);
        if (plan->hazards && !object_is_runtime(image->objects[i]))
            note_imports(image->objects[i], plan);
    }
}

struct image_plan *image_plan_create(struct planner *planner, pid_t pid, enum process_role role,
                                     const object_list *files) {
    struct image_plan *plan = NEW(struct image_plan);
    plan->pid = pid;
    struct image image = image_of(pid, role, files);
    plan->option_error = planner_plan_image(planner, &image);
    if (!plan->option_error)
        plan_files(planner, &image, plan);
    if (!plan->option_error)
        planner_explain(planner, &image);
    return plan;
}

struct error *image_check_options(struct planner *planner, pid_t pid, const object_list *files) {
    struct image image = image_of(pid, ROLE_ATTACHED, files);
    return planner_plan_image(planner, &image);
}

static struct error *plan_process(struct planning *planning, const struct plan_request *request,
                                  struct image_plan *plan) {
    AUTO(mappings_deinit) struct mappings mappings;
    AUTO(vec_deinit) object_list files = {0};
    TRY(mappings_init(request->pid, &mappings));
    TRY(objects_add_mapped(planning->objects, &mappings, &files));
    VEC_FOREACH (mapping, &mappings.list)
        VEC_PUSH(&plan->inodes, mapping->inode);
    if (request->is_starting)
        objects_add_needed(planning->objects, request->pid, &files);
    VEC_FOREACH (object, &request->expected)
        if (!object_list_has(&files, *object))
            VEC_PUSH(&files, *object);
    struct image image = image_of(request->pid, request->role, &files);
    plan_files(planning->planner, &image, plan);
    planner_explain_program(planning->planner, &image);
    return NULL;
}

static void forget_file(void *planner, struct object *object) {
    planner_forget_file(planner, object);
}

static void close_idle_files(struct planning *planning, struct numbered_request *asked) {
    for (size_t i = planning->answered.count; i--;) {
        if (planning->answered.items[i].request <= asked->answers_taken)
            VEC_SWAP_REMOVE(&planning->answered, i);
        else
            VEC_PUSH(&asked->request.in_use, planning->answered.items[i].object);
    }
    objects_close_idle(planning->objects, &asked->request.in_use, forget_file, planning->planner);
}

static void answer(struct planning *planning, struct numbered_request *asked) {
    uint64_t start = clock_monotonic();
    struct image_plan *plan = NEW(struct image_plan);
    plan->pid = asked->request.pid;
    plan->request = asked->number;
    plan->error = plan_process(planning, &asked->request, plan);
    plan->duration = clock_monotonic() - start;
    VEC_FOREACH (file, &plan->files)
        VEC_PUSH(&planning->answered, (struct answered_file){(*file)->object, asked->number});
    mailbox_send(&planning->answers, plan);
    close_idle_files(planning, asked);
}

static void *work(void *argument) {
    struct planning *planning = argument;
    for (void *item; (item = mailbox_wait(&planning->requests)) != planning;) {
        struct numbered_request *asked = item;
        if (!planning->stopping)
            answer(planning, asked);
        vec_deinit(&asked->request.expected);
        vec_deinit(&asked->request.in_use);
        free(asked);
    }
    return NULL;
}

DEFINE_GUARD(struct planning *, planning_destroy)

struct error *planning_create(struct planner *planner, struct objects *objects,
                              struct planning **planning) {
    AUTO(planning_destroyp) struct planning *made = NEW(struct planning);
    made->planner = planner;
    made->objects = objects;
    TRY(mailbox_init(&made->requests));
    TRY(mailbox_init(&made->answers));
    int failure = pthread_create(&made->thread, NULL, work, made);
    if (failure)
        return error_errno(failure, "can't start a thread");
    made->has_thread = true;
    *planning = TAKE(made);
    return NULL;
}

void planning_destroy(struct planning *planning) {
    if (!planning)
        return;
    if (planning->has_thread) {
        planning->stopping = true;
        mailbox_send(&planning->requests, planning);
        pthread_join(planning->thread, NULL);
    }
    for (struct image_plan *plan; (plan = planning_next(planning));)
        image_plan_destroy(plan);
    mailbox_deinit(&planning->requests);
    mailbox_deinit(&planning->answers);
    vec_deinit(&planning->answered);
    free(planning);
}

uint64_t planning_ask(struct planning *planning, struct plan_request *request) {
    struct numbered_request *asked = NEW(struct numbered_request);
    *asked =
        (struct numbered_request){*request, ++planning->request_count, planning->answers_taken};
    request->expected = request->in_use = (object_list){0};
    mailbox_send(&planning->requests, asked);
    return planning->request_count;
}

int planning_fd(const struct planning *planning) {
    return planning->answers.fd;
}

struct image_plan *planning_next(struct planning *planning) {
    struct image_plan *plan = mailbox_receive(&planning->answers);
    planning->answers_taken += plan != NULL;
    return plan;
}
