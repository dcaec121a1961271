// longjmp is no hazard: the kernel drops the pending returns that it skips. Nor is the end of a
// thread, unless some frame has clean-ups to run, and then its file has a personality routine.
#include "code/hazards.h"

#include <inttypes.h>

#include "base/text.h"
#include "code/signal_handlers.h"
#include "runtimes/known_functions.h"

enum {
    HAZARD_EVERY = HAZARD_UNWINDS | HAZARD_WALKS | HAZARD_SWITCHES | HAZARD_SIGNAL_STACK,
};

// Runtimes that make code or collect garbage, and so walk stacks by means of their own.
static const struct sign {
    const char *symbol;
    unsigned kinds;
} RUNTIME_SIGNS[] = {
    {"JNI_CreateJavaVM", HAZARD_EVERY},
    {"coreclr_initialize", HAZARD_EVERY},
    {"mono_jit_init", HAZARD_EVERY},
    {"_ZN2v87Isolate10GetCurrentEv", HAZARD_EVERY},
    {"luaJIT_setmode", HAZARD_EVERY},
    {"caml_call_gc", HAZARD_EVERY},
    {"hs_init", HAZARD_EVERY},
    {"ijl_gc_collect", HAZARD_EVERY},
    {"enif_alloc", HAZARD_EVERY},
    {"call_into_lisp", HAZARD_EVERY},
    {"__asan_init", HAZARD_WALKS},
    {"__lsan_init", HAZARD_WALKS},
    {"__msan_init", HAZARD_WALKS},
    {"__tsan_init", HAZARD_WALKS},
    {"__cxa_throw", HAZARD_UNWINDS},
    {"__gxx_personality_v0", HAZARD_UNWINDS},
    {"__gnat_personality_v0", HAZARD_UNWINDS},
    {"__gdc_personality_v0", HAZARD_UNWINDS},
    {"rust_eh_personality", HAZARD_UNWINDS | HAZARD_WALKS},
};

// A static program has no imports to go by, and always holds glibc's unwinder. So it is judged by
// whether any of its code calls these.
static const struct sign STATIC_SIGNS[] = {
    {"pthread_exit", HAZARD_UNWINDS},     {"pthread_cancel", HAZARD_UNWINDS},
    {"backtrace", HAZARD_WALKS},          {"_Unwind_Backtrace", HAZARD_WALKS},
    {"sigaltstack", HAZARD_SIGNAL_STACK},
};

struct survey {
    struct object *object;
    struct cfg *scratch;
    struct references *references;
    struct arena *arena;
    bool is_static;
    struct hazards hazards;
};

static void note(struct survey *survey, unsigned kinds, const char *verb, const char *what) {
    // Only one cause is shown to people: the first, or a later one that rules out every uretprobe.
    if (kinds && (!survey->hazards.kinds || (kinds & ~survey->hazards.kinds & HAZARD_SIGNAL_STACK)))
        survey->hazards.evidence = arena_format(survey->arena, "%s %s", verb, what);
    survey->hazards.kinds |= kinds;
}

static bool is_c_library(const struct object *object) {
    static const char *const names[] = {"libc.so", "libc.musl",     "ld-linux",
                                        "ld-musl", "libpthread.so", "libgcc_s.so"};
    const char *soname = object_soname(object);
    for (size_t i = 0; soname && i < ARRAY_SIZE(names); i++)
        if (text_starts_with(soname, names[i]))
            return true;
    return false;
}

static bool defines(struct object *object, const char *symbol) {
    uint64_t address;
    return object_find_symbol(object, symbol, &address);
}

// Rust's handler on the alternate stack ends the program. CPython's alternate stack is on the heap,
// below the stack of the thread that sets it, and the kernel goes wrong only if it is above.
static bool has_harmless_signal_stack(struct object *object) {
    return defines(object, "rust_eh_personality") || defines(object, "Py_Initialize");
}

static unsigned hazard_of_import(struct object *object, const char *symbol) {
    if (text_equal(symbol, "sigaltstack"))
        return has_harmless_signal_stack(object) ? 0 : HAZARD_SIGNAL_STACK;
    switch (known_conduct(symbol)) {
    case CONDUCT_UNWINDS:
        return HAZARD_UNWINDS;
    case CONDUCT_WALKS:
        return HAZARD_WALKS;
    case CONDUCT_SWITCHES:
        return HAZARD_SWITCHES;
    default:
        return 0;
    }
}

static bool calls_own(const struct survey *survey, const char *symbol) {
    const struct function *function = object_find_function(survey->object, symbol);
    return function && references_show_call(survey->references, function);
}

static void survey_static_program(struct survey *survey) {
    if (object_is_stripped(survey->object))
        note(survey, HAZARD_EVERY, "is static", "and stripped, so what it uses is unknown");
    for (size_t i = 0; i < ARRAY_SIZE(STATIC_SIGNS); i++) {
        const struct sign *sign = &STATIC_SIGNS[i];
        bool harmless =
            sign->kinds == HAZARD_SIGNAL_STACK && has_harmless_signal_stack(survey->object);
        if (!harmless && calls_own(survey, sign->symbol))
            note(survey, sign->kinds, "calls", sign->symbol);
    }
}

static bool uses(const struct survey *survey, const char *symbol) {
    struct strings imports = object_imports(survey->object);
    for (size_t i = 0; i < imports.count; i++)
        if (text_equal(imports.items[i], symbol))
            return true;
    return survey->is_static && calls_own(survey, symbol);
}

static bool handles_signals(const struct survey *survey) {
    return uses(survey, "sigaction") || uses(survey, "signal") || uses(survey, "__sysv_signal");
}

// Rust protects memory only to make a guard for the stack on which it reports a stack overflow.
static bool may_resume_faults(const struct survey *survey) {
    return handles_signals(survey) && uses(survey, "mprotect") &&
           !defines(survey->object, "rust_eh_personality");
}

// A signal can interrupt even a function that calls nothing. That matters where the handler is
// likely to throw, to take a backtrace, to switch fibers, or to cancel the thread.
static void survey_signals(struct survey *survey) {
    unsigned kinds = survey->hazards.kinds;
    bool handles = handles_signals(survey);
    // The search for such a handler reads all the code, so it is left out if it can add nothing.
    if (handles && !(kinds & HAZARD_SIGNAL_STACK) &&
        (uses(survey, "__cxa_throw") || defines(survey->object, "__cxa_throw")) &&
        find_throwing_handler(survey->scratch))
        note(survey, HAZARD_SIGNAL_STACK, "may throw", "from a signal handler");
    if ((kinds & HAZARD_WALKS) && handles && uses(survey, "backtrace"))
        note(survey, HAZARD_SIGNAL_STACK, "handles signals", "and takes backtraces");
    if ((kinds & HAZARD_SWITCHES) && handles &&
        (uses(survey, "setitimer") || uses(survey, "timer_create") || uses(survey, "ualarm") ||
         uses(survey, "alarm")))
        note(survey, HAZARD_SIGNAL_STACK, "switches stacks", "and sets timers");
    if ((kinds & HAZARD_UNWINDS) && uses(survey, "pthread_setcanceltype"))
        note(survey, HAZARD_SIGNAL_STACK, "may cancel threads", "at any instruction");
}

struct hazards find_hazards(struct cfg *scratch, struct references *references,
                            const switch_list *switches, struct arena *arena) {
    struct object *object = references->object;
    struct survey survey = {
        .object = object, .scratch = scratch, .references = references, .arena = arena};
    if (is_c_library(object))
        return survey.hazards;
    if (object_go_version(object))
        return (struct hazards){HAZARD_EVERY, "holds the Go runtime"};

    struct strings imports = object_imports(object);
    for (size_t i = 0; i < imports.count; i++)
        note(&survey, hazard_of_import(object, imports.items[i]), "imports", imports.items[i]);
    for (size_t i = 0; i < ARRAY_SIZE(RUNTIME_SIGNS); i++)
        if (defines(object, RUNTIME_SIGNS[i].symbol))
            note(&survey, RUNTIME_SIGNS[i].kinds, "defines", RUNTIME_SIGNS[i].symbol);

    survey.is_static = imports.count == 0 && !object_soname(object) && switches->count;
    if (survey.is_static)
        survey_static_program(&survey);
    VEC_FOREACH (found, switches) {
        const char *place = arena_format(arena, "at %#" PRIx64, found->address);
        if (found->kind == SWITCH_STACK)
            note(&survey, HAZARD_SWITCHES, "switches stacks", place);
        else if (found->kind == SWITCH_UNWIND && !survey.is_static)
            note(&survey, HAZARD_UNWINDS | HAZARD_WALKS, "has an unwinder of its own", place);
    }
    survey_signals(&survey);
    // Rust's library takes a backtrace only in a panic, or when the program's own code asks.
    if ((survey.hazards.kinds & HAZARD_WALKS) &&
        (!defines(object, "rust_eh_personality") || defines(object, "malloc")))
        survey.hazards.kinds |= HAZARD_HEAP_PROFILER;
    if (may_resume_faults(&survey))
        survey.hazards.kinds |= HAZARD_RESUMES_FAULTS;
    return survey.hazards;
}
