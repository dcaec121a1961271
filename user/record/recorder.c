#include "record/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/order.h"
#include "base/task.h"
#include "base/units.h"
#include "follow/sharing/shared_links.h"
#include "record/loop.h"
#include "record/notice_queue.h"
#include "record/samples.h"
#include "record/summary.h"
#include "record/threads/call_stacks.h"
#include "target/program.h"

enum {
    // Above the program's threads, so that the ring is drained while they keep every CPU busy.
    RECORDING_PRIORITY = -10,
    // Without multi-uprobe links, removing each probe takes about this long.
    SLOW_LINK_TIME = 120 * MILLISECOND,
    // What the program may pay before --max-overhead begins to count.
    RUN_ALLOWANCE = SECOND,
    ATTACH_ALLOWANCE = 250 * MILLISECOND,
    // The tracer's first words come before the program's, unless standard error is blocked.
    FIRST_WORDS_PATIENCE = 100 * MILLISECOND,
};

// What a recording is made of. Only this file sees it whole.
struct recorder {
    const struct recorder_options *options;
    struct notices notices;
    struct notice_queue *to_user, *to_log; // NULL until there may be threads
    struct plan_options plan_options;
    struct scope *scope;
    pid_t root;                    // the first process, or 0
    struct word_list root_command; // of a process that was attached to
    struct child child;
    struct objects *objects;
    struct planner *planner;
    struct loop *loop;
    struct recording recording;
};

static void write_to_log(void *run, enum notice_level level, const char *text) {
    (void)level;
    run_log(run, text);
}

static void log_and_show(void *context, enum notice_level level, const char *text) {
    struct recorder *recorder = context;
    const struct notices *user = recorder->options->notices;
    if (recorder->to_log)
        notice_queue_add(recorder->to_log, level, text);
    if (!recorder->to_user)
        user->show(user->context, level, text);
    else if (level != NOTICE_DETAIL)
        notice_queue_add(recorder->to_user, level, text);
}

static struct error *find_processes(struct recorder *recorder) {
    TRY(scope_resolve(recorder->scope, &recorder->notices));
    AUTO(vec_deinit) pid_list found = {0};
    scope_list(recorder->scope, &found);
    if (found.count) {
        recorder->root = found.items[0];
        word_list_init(procfs_live_thread(recorder->root), "cmdline", &recorder->root_command);
    }
    return NULL;
}

// `*executable` is the file that holds the program's code.
static struct error *fork_program(struct recorder *recorder, char **executable, int *start_errno) {
    const struct recorder_options *options = recorder->options;
    AUTO_FREE char *path = NULL;
    struct error *error;
    {
        AS_USER(options->user);
        error =
            program_find(options->command.items[0], &path) ?: program_executable(path, executable);
    }
    if (error) {
        *start_errno = error_errnum(error);
        return error;
    }
    struct child_options child = {path, options->command, options->user, options->capture_output};
    TRY(child_init(&child, &recorder->child));
    recorder->root = recorder->child.pid;
    VEC_PUSH(&recorder->scope->pids, recorder->root);
    return NULL;
}

// A link and each probed file take a descriptor.
static void raise_limits(void) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    setpriority(PRIO_PROCESS, 0, RECORDING_PRIORITY);
}

static struct error *create_planner(struct recorder *recorder, const struct features *features) {
    struct plan_options *plan = &recorder->plan_options;
    *plan = recorder->options->plan;
    plan->ret_exits_only |= !features->uretprobes;
    plan->shadow_stack_uretprobes = features->shadow_stack_uretprobes;
    plan->all_programs = !recorder->options->max_overhead;
    plan->max_sites = plan->all_programs ? 0 : DEFAULT_MAX_SITES;
    plan->slow_links = !features->multi_links;
    plan->command = recorder->options->command;
    plan->values.vectors = features->vectors;
    plan->user = recorder->options->owner;
    plan->notices = &recorder->notices;
    return planner_create(plan, &recorder->planner);
}

static struct error *create_store(struct recorder *recorder) {
    const struct recorder_options *options = recorder->options;
    struct recording *recording = &recorder->recording;
    TRY(run_create(&options->location, options->owner, &recording->run));
    recorder->to_log = notice_queue_create(&(struct notices){write_to_log, recording->run});
    recorder->to_user = notice_queue_create(options->notices);
    recorder->objects = objects_create(&(struct debug_search){
        .data_root = options->location.data_root,
        .cache_dir = run_cache_path(recording->run),
        .owner = options->owner,
        .debuginfod = options->debuginfod,
        .notices = &recorder->notices,
    });
    return pipeline_create(&options->pipeline, recording->run, &recorder->notices,
                           &recording->pipeline);
}

struct loading {
    struct probes_options options;
    struct probes **probes;
    struct error *error;
};

static void load_programs(void *context) {
    struct loading *loading = context;
    loading->error = probes_create(&loading->options, loading->probes);
}

static struct error *add_mapped_files(struct recorder *recorder, pid_t pid, object_list *files) {
    AUTO(mappings_deinit) struct mappings mappings;
    TRY(mappings_init(pid, &mappings));
    return objects_add_mapped(recorder->objects, &mappings, files);
}

// An option that is wrong for any of the named processes is refused before one is touched.
static struct error *check_other_programs(struct recorder *recorder, const object_list *first) {
    VEC_FOREACH (pid, &recorder->scope->pids) {
        AUTO(vec_deinit) object_list files = {0};
        if (*pid != recorder->root)
            TRY(add_mapped_files(recorder, *pid, &files));
        if (files.count && !object_list_has(first, files.items[0]))
            TRY(image_check_options(recorder->planner, *pid, &files));
    }
    return NULL;
}

// The two take about as long as each other, and need nothing of each other.
static struct error *load_while_planning(struct recorder *recorder, const struct features *features,
                                         const object_list *files, struct image_plan **plan) {
    struct loading loading = {
        .options = {*features, recorder->options->ring_size, recorder->options->follow,
                    &recorder->notices,
                    .reads_at_exit = value_options_read_at_exit(&recorder->options->plan.values),
                    .filtering = value_options_filter(&recorder->options->plan.values)},
        .probes = &recorder->recording.probes,
    };
    loading.options.scope = recorder->scope;
    loading.options.no_calls = recorder->options->plan.no_calls;
    loading.options.shares_links = sharing_is_possible(recorder->scope, features);
    loading.options.sample_hz = recorder->options->sample_hz;
    loading.options.copies_stacks = recorder->options->plan.stacks.count;
    struct task task;
    task_start(&task, load_programs, &loading);
    struct error *error = check_other_programs(recorder, files);
    if (!error && files->count) {
        *plan = image_plan_create(recorder->planner, recorder->root,
                                  recorder->child.pid ? ROLE_STARTED : ROLE_ATTACHED, files);
        error = TAKE((*plan)->option_error);
    }
    task_finish(&task);
    error_keep_first(&loading.error, error);
    return loading.error;
}

static struct error *create_captures(struct recorder *recorder) {
    const struct recorder_options *options = recorder->options;
    struct recording *recording = &recorder->recording;
    struct captures_options captures = {
        .probes = recording->probes,
        .pipeline = recording->pipeline,
        .search = {.data_root = options->location.data_root,
                   .cache_dir = run_cache_path(recording->run),
                   .owner = options->owner},
        .has_clocks = options->sample_hz && probes_features(recording->probes)->perf_events,
        .child = recorder->child.pid,
    };
    TRY(captures_create(&captures, &recording->captures));
    samples_begin(recording->captures, recording->pipeline);
    call_stacks_listen(pipeline_pairing(recording->pipeline), recording->captures);
    return NULL;
}

static struct error *follow(struct recorder *recorder, const struct image_plan *first) {
    const struct recorder_options *options = recorder->options;
    const struct plan_options *plan = &options->plan;
    struct recording *recording = &recorder->recording;
    struct follower_options follower = {
        .planner = recorder->planner,
        .objects = recorder->objects,
        .probes = recording->probes,
        .budget = {.limit = options->max_overhead,
                   .allowance = recorder->child.pid ? RUN_ALLOWANCE : ATTACH_ALLOWANCE},
        .scope = recorder->scope,
        .follows_children = options->follow,
        .only_default = !plan->functions.count && !plan->sources.count && !plan->signatures.count &&
                        !plan->marks.count,
        .no_calls = plan->no_calls,
        .notices = &recorder->notices,
    };
    TRY(probe_costs_measure(recording->probes, &follower.budget.costs));
    pipeline_set_costs(recording->pipeline, &follower.budget.costs);
    TRY(follower_create(&follower, first, recorder->child.pid, &recording->follower));
    recording->processes = processes_create(recorder->scope, recorder->child.pid,
                                            recording->pipeline, recording->probes);
    recording->drain = drain_create(&(struct drain_parts){recording->probes, recording->follower,
                                                          recording->pipeline, recording->processes,
                                                          &recorder->notices, recording->captures});
    return NULL;
}

static struct error *add_program_files(struct recorder *recorder, const char *executable,
                                       object_list *files) {
    TRY(objects_add_program(recorder->objects, executable, files));
    objects_look_behind_loader(recorder->objects, 0, recorder->options->command, files);
    objects_add_needed(recorder->objects, 0, files);
    return NULL;
}

static struct error *find_first_files(struct recorder *recorder, const char *executable,
                                      object_list *files) {
    if (executable)
        return add_program_files(recorder, executable, files);
    struct error *error = recorder->root ? add_mapped_files(recorder, recorder->root, files) : NULL;
    if (recorder->scope->kind == SCOPE_PIDS || (files->count && !error))
        return error;
    // There is no process yet, or the one that was found has ended.
    error_destroy(error);
    recorder->root = 0;
    files->count = 0;
    return recorder->scope->kind == SCOPE_EXE
               ? add_program_files(recorder, recorder->scope->path, files)
               : NULL;
}

static void warn_of_slow_links(const struct recorder *recorder) {
    size_t count = follower_function_count(recorder->recording.follower);
    notice(&recorder->notices, count > SLOW_LINK_FUNCTIONS / 5 ? NOTICE_INFO : NOTICE_DETAIL,
           "this kernel has no multi-uprobe links, so removing the probes will take about %s",
           format_duration(count * SLOW_LINK_TIME).text);
}

// The program's streams are its own: their other ends must see it close them.
static void let_go_of_streams(void) {
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
}

static struct error *prepare(struct recorder *recorder, int *start_errno) {
    TRY(procfs_check());
    AUTO_FREE char *executable = NULL;
    TRY(recorder->options->command.count ? fork_program(recorder, &executable, start_errno)
                                         : find_processes(recorder));
    struct features features;
    TRY(features_detect(&features));
    TRY(create_planner(recorder, &features));
    TRY(loop_create(&recorder->child, &recorder->loop));
    raise_limits();
    TRY(create_store(recorder));
    TRY(loop_open_control(recorder->loop, recorder->recording.run, &recorder->notices));
    AUTO(vec_deinit) object_list files = {0};
    TRY(find_first_files(recorder, executable, &files));
    AUTO(image_plan_destroyp) struct image_plan *first = NULL;
    TRY(load_while_planning(recorder, &features, &files, &first));
    TRY(create_captures(recorder));
    TRY(follow(recorder, first));
    if (!features.multi_links)
        warn_of_slow_links(recorder);
    return loop_watch(recorder->loop, &recorder->recording);
}

// The program is slowed while the probes go in and come out too, so --duration pays for that.
static uint64_t time_to_record(const struct recorder *recorder) {
    uint64_t duration = recorder->options->duration;
    uint64_t changing = 2 * links_opening_time(recorder->recording.probes);
    return duration - MIN(changing, duration / 2);
}

// Records until the end. An error means that the program could not be started after all.
static struct error *run_to_end(struct recorder *recorder, uint64_t *finished, int *start_errno) {
    struct recording *recording = &recorder->recording;
    drain_start(recording->drain, recorder->options->paused);
    recording->started = clock_monotonic();
    if (recorder->options->duration)
        recording->deadline = recording->started + time_to_record(recorder);
    writer_flush(pipeline_writer(recording->pipeline));
    if (recorder->child.pid) {
        notice_queue_flush(recorder->to_user, FIRST_WORDS_PATIENCE);
        let_go_of_streams();
        child_start(&recorder->child);
    }
    *finished = loop_run(recorder->loop);
    *start_errno = child_exec_error(&recorder->child);
    if (*start_errno)
        return error_errno(*start_errno, "can't run '%s'", recorder->options->command.items[0]);
    return NULL;
}

static struct error *conclude(struct recorder *recorder, uint64_t finished) {
    const struct word_list *found = &recorder->root_command;
    struct strings command = recorder->options->command.count
                                 ? recorder->options->command
                                 : (struct strings){found->words.items, found->words.count};
    setpriority(PRIO_PROCESS, 0, 0);
    return summary_conclude(&recorder->recording, recorder->planner, command, &recorder->child,
                            finished);
}

// All but the loop and the child. A run that has not started leaves no files.
static void destroy_parts(struct recorder *recorder, bool started) {
    struct recording *recording = &recorder->recording;
    if (recorder->loop)
        loop_close_control(recorder->loop);
    follower_destroy(recording->follower);
    captures_destroy(recording->captures);
    probes_destroy(recording->probes);
    drain_destroy(recording->drain);
    processes_destroy(recording->processes);
    pipeline_destroy(recording->pipeline);
    planner_destroy(recorder->planner);
    objects_destroy(recorder->objects);
    word_list_deinit(&recorder->root_command);
    notice_queue_destroy(TAKE(recorder->to_log));
    (started ? run_destroy : run_discard)(recording->run);
    notice_queue_destroy(TAKE(recorder->to_user));
}

struct error *record(const struct recorder_options *options, struct recorder_result *result) {
    AUTO(scope_deinit) struct scope only_child = {SCOPE_PIDS};
    struct recorder recorder = {
        .options = options,
        .notices = {log_and_show, &recorder},
        .scope = options->scope ?: &only_child,
        .child = {.start = -1},
        .recording = {.options = options, .notices = &recorder.notices},
    };
    uint64_t finished = 0;
    struct error *error = prepare(&recorder, &result->start_errno)
                              ?: run_to_end(&recorder, &finished, &result->start_errno);
    bool started = !error;
    if (started)
        error = conclude(&recorder, finished);
    destroy_parts(&recorder, started);
    if (started)
        result->exit_code = exit_code_of(loop_finish(recorder.loop));
    loop_destroy(recorder.loop);
    child_deinit(&recorder.child);
    return error;
}
