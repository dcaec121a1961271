#include "record/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/task.h"
#include "base/units.h"
#include "record/loop.h"
#include "target/program.h"

enum {
    // Above the program's threads, so that the ring is drained while they keep every CPU busy.
    RECORDING_PRIORITY = -10,
    // Without multi-uprobe links, removing each probe takes about this long.
    SLOW_LINK_TIME = 120 * MILLISECOND,
};

static void log_and_show(void *context, enum notice_level level, const char *text) {
    struct session *session = context;
    pthread_mutex_lock(&session->notice_lock);
    if (session->run)
        run_log(session->run, text);
    session->options->notices->show(session->options->notices->context, level, text);
    pthread_mutex_unlock(&session->notice_lock);
}

static struct error *find_process(struct session *session) {
    pid_t pid = session->options->pid;
    struct process_status status;
    if (!procfs_status(pid, &status))
        return error_hint(error_create("there is no process %d", pid),
                          "`ps -e` lists the processes that this namespace can see");
    if (status.kernel_thread)
        return error_create("process %d (%s) is a kernel thread, and runs no program", pid,
                            status.name);
    if (status.process == getpid())
        return error_create("process %d is this tracer", pid);
    if (status.state == 'Z' && procfs_live_thread(pid) == pid)
        return error_create("process %d (%s) has already ended", pid, status.name);
    if (status.process != pid)
        notice(&session->notices, NOTICE_INFO, "%d is a thread of process %d", pid, status.process);
    session->root.pid = status.process;
    word_list_init(procfs_live_thread(status.process), "cmdline", &session->root.command);
    return NULL;
}

// `*executable` is the file that holds the program's code.
static struct error *fork_program(struct session *session, char **executable, int *start_errno) {
    const struct recorder_options *options = session->options;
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
    TRY(child_init(&child, &session->child));
    session->root.pid = session->child.pid;
    return NULL;
}

// A link and each probed file take a descriptor.
static void raise_limits(void) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    setpriority(PRIO_PROCESS, 0, RECORDING_PRIORITY);
}

static struct error *create_planner(struct session *session, const struct features *features) {
    struct plan_options *plan = &session->plan_options;
    *plan = session->options->plan;
    plan->ret_exits_only |= !features->uretprobes;
    plan->shadow_stack_uretprobes = features->shadow_stack_uretprobes;
    plan->slow_links = !features->multi_links;
    plan->command = session->options->command;
    plan->values.vectors = features->vectors;
    plan->user = session->options->owner;
    plan->notices = &session->notices;
    return planner_create(plan, &session->planner);
}

static struct error *create_store(struct session *session) {
    const struct recorder_options *options = session->options;
    TRY(run_create(&options->location, options->owner, &session->run));
    session->objects = objects_create(&(struct debug_search){
        .data_root = options->location.data_root,
        .cache_dir = run_cache_path(session->run),
        .owner = options->owner,
        .debuginfod = options->debuginfod,
        .notices = &session->notices,
    });
    session->live = options->live ? live_create(&options->display) : NULL;
    struct journal_options journal = {
        .writer = options->writer,
        .failures = options->failures,
        .max_value = options->max_value,
        .functions = &session->functions,
        .live = session->live,
    };
    journal.writer.notices = &session->notices;
    return journal_init(session->run, &journal, &session->journal);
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

// The two take about as long as each other, and need nothing of each other.
static struct error *load_while_planning(struct session *session, const struct features *features,
                                         const object_list *files) {
    struct loading loading = {
        .options = {*features, session->options->ring_size, session->options->follow,
                    &session->notices},
        .probes = &session->probes,
    };
    struct task task;
    task_start(&task, load_programs, &loading);
    struct error *option_error = planner_plan_image(
        session->planner, &(struct image){.objects = files->items, .count = files->count});
    task_finish(&task);
    error_keep_first(&loading.error, option_error);
    return loading.error;
}

static struct error *create_follower(struct session *session) {
    TRY(probe_costs_measure(session->probes, &session->costs));
    TRY(gates_create(session->probes, &session->gates));
    if (session->options->hang_after)
        session->hung_threads = thread_reader_create(probes_features(session->probes));
    session->follower = follower_create(&(struct follower_parts){
        .planner = session->planner,
        .objects = session->objects,
        .probes = session->probes,
        .pairing = session->journal.pairing,
        .functions = &session->functions,
        .costs = &session->costs,
        .notices = &session->notices,
    });
    return NULL;
}

static struct error *find_first_files(struct session *session, const char *executable,
                                      object_list *files) {
    if (executable) {
        TRY(objects_add_program(session->objects, executable, files));
        objects_look_behind_loader(session->objects, 0, session->options->command, files);
        objects_add_needed(session->objects, 0, files);
        return NULL;
    }
    AUTO(mappings_deinit) struct mappings mappings;
    TRY(mappings_init(session->root.pid, &mappings));
    return objects_add_mapped(session->objects, &mappings, files);
}

static struct error *place_probes(struct session *session, const object_list *files) {
    pid_t root = session->root.pid;
    TRY(follower_add_first(session->follower, root, files));
    if (session->child.pid) {
        probes_await_exec(session->probes, root);
        TRY(probes_follow(session->probes, root, 0));
    } else {
        AUTO(vec_deinit) pid_list pids = {0};
        VEC_PUSH(&pids, root);
        session_adopt(session, &pids);
    }
    if (!probes_features(session->probes)->multi_links) {
        size_t count = follower_function_count(session->follower);
        notice(&session->notices, count > SLOW_LINK_FUNCTIONS / 5 ? NOTICE_INFO : NOTICE_DETAIL,
               "this kernel has no multi-uprobe links, so removing the probes will take about %s",
               format_duration(count * SLOW_LINK_TIME).text);
    }
    if (session->options->paused) {
        session_pause(session);
        return NULL;
    }
    TRY(follower_place(session->follower));
    probes_set_recording(session->probes, true);
    if (!session->child.pid)
        session_find_new_libraries(session);
    return NULL;
}

// The program's streams are its own: their other ends must see it close them.
static void let_go_of_streams(void) {
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
}

static void begin(struct session *session) {
    session->started = clock_monotonic();
    writer_flush(session->journal.writer);
    if (session->child.pid) {
        let_go_of_streams();
        child_start(&session->child);
    } else {
        session_begin_survey(session);
    }
}

static struct error *prepare(struct session *session, struct loop **loop, int *start_errno) {
    TRY(procfs_check());
    AUTO_FREE char *executable = NULL;
    TRY(session->options->command.count ? fork_program(session, &executable, start_errno)
                                        : find_process(session));
    struct features features;
    TRY(features_detect(&features));
    TRY(create_planner(session, &features));
    TRY(loop_create(session->child.pid, loop));
    raise_limits();
    TRY(create_store(session));
    TRY(loop_open_control(*loop, session));
    AUTO(vec_deinit) object_list files = {0};
    TRY(find_first_files(session, executable, &files));
    TRY(load_while_planning(session, &features, &files));
    TRY(create_follower(session));
    TRY(loop_watch(*loop));
    return place_probes(session, &files);
}

static void remove_probes(struct session *session) {
    probes_set_recording(session->probes, false);
    gates_destroy(TAKE(session->gates));
    session_settle_losses(session);
    follower_pause(session->follower);
    session_end_survey(session, true);
    if (session->live)
        live_finish(session->live);
}

static void destroy_probes(struct session *session) {
    gates_destroy(TAKE(session->gates));
    if (session->follower)
        follower_pause(session->follower);
    thread_reader_destroy(TAKE(session->hung_threads));
    probes_destroy(TAKE(session->probes));
}

// All but the run and the child.
static void session_deinit(struct session *session) {
    follower_destroy(session->follower);
    journal_deinit(&session->journal);
    live_destroy(session->live);
    planner_destroy(session->planner);
    objects_destroy(session->objects);
    function_table_deinit(&session->functions);
    overhead_deinit(&session->overhead);
    map_deinit(&session->dying);
    text_map_deinit(&session->problems);
    word_list_deinit(&session->root.command);
}

// Records until the end. An error means that the program could not be started after all.
static struct error *run_to_end(struct session *session, struct loop *loop, int *start_errno) {
    begin(session);
    loop_run(loop);
    remove_probes(session);
    *start_errno = child_exec_error(&session->child);
    if (*start_errno)
        return error_errno(*start_errno, "can't run '%s'", session->options->command.items[0]);
    return NULL;
}

struct error *record(const struct recorder_options *options, struct recorder_result *result) {
    struct session session = {
        .options = options,
        .notices = {log_and_show, &session},
        .notice_lock = PTHREAD_MUTEX_INITIALIZER,
        .child = {.start = -1},
        .overhead = {.limit = options->max_overhead},
    };
    AUTO(loop_destroyp) struct loop *loop = NULL;
    struct error *error = prepare(&session, &loop, &result->start_errno)
                              ?: run_to_end(&session, loop, &result->start_errno);
    bool started = !error;
    if (started) {
        setpriority(PRIO_PROCESS, 0, 0);
        error = session_conclude(&session);
    }
    destroy_probes(&session);
    if (loop)
        loop_close_control(loop);
    session_deinit(&session);
    (started ? run_destroy : run_discard)(TAKE(session.run));
    if (started)
        loop_finish(loop);
    child_deinit(&session.child);
    result->exit_code = exit_code_of(session.root.status);
    return error;
}
