// Which of a file's functions the command line chooses, and under what names.
#pragma once

#include "code/code.h"
#include "select/image.h"
#include "select/own_code.h"
#include "select/pattern.h"

struct source_glob {
    const char *text;
    bool matched;
};

// What the command line asks for, and which parts of that have matched so far. All zeros asks for
// the default. The texts that are added must outlive it.
struct selection {
    struct arena arena;
    pattern_list wanted;   // by -f and --signature
    pattern_list implied;  // by --read, --tag and their like
    pattern_list roots;    // of --under; they are among one of those two as well
    pattern_list excluded; // by -x
    VEC(struct source_glob) sources;
};

void selection_deinit(struct selection *selection);
// The values of -f, -x and --source.
MUST_USE struct error *selection_add(struct selection *selection, struct strings functions,
                                     struct strings excludes, struct strings sources);
// The function of a --signature.
MUST_USE struct error *selection_add_declared(struct selection *selection, const char *name);
// The functions that --read, --tag and their like name. Such an option is of no use unless its
// function is traced.
MUST_USE struct error *selection_add_implied(struct selection *selection, struct strings names);

// The patterns of --under, which select their functions even if they are globs.
MUST_USE struct error *selection_add_roots(struct selection *selection, struct strings patterns);

// Whether nothing on the command line chooses functions, so that the main program decides.
static inline bool selection_uses_default(const struct selection *selection) {
    return !selection->wanted.count && !selection->sources.count;
}

// Whether some option may select functions in any file that is loaded.
static inline bool selection_has_patterns(const struct selection *selection) {
    return !selection_uses_default(selection) || selection->implied.count;
}

// Why a function was chosen; a later one outranks an earlier.
enum choice_reason {
    CHOSEN_AS_IMPORT, // a stripped program calls it
    CHOSEN_AS_GROUP,  // by a glob, a source file or the default
    CHOSEN_BY_NAME,
};

struct choice {
    const struct function *function;
    const char *name; // NULL until `selection_confirm` has accepted it
    enum choice_reason reason;
    uint64_t rank; // see select/ranking.h
};

typedef VEC(struct choice) choice_list;

// A function that was chosen, but whose symbol or resolver already shows that it can't be traced.
struct refusal {
    const char *name, *why;
};

enum default_choice {
    DEFAULT_NOTHING,
    DEFAULT_OWN_CODE,   // the main program's own functions, and its imports if it is stripped
    DEFAULT_WHOLE_FILE, // every function of the first file
};

// The choice in one file. The caller sets the first three members, and zeroes the rest.
struct file_selection {
    struct object *object;
    struct debug_info *debug_info;
    struct code *code;

    bool holds_program;  // it is the main program, or the library that holds its code
    choice_list choices; // each function once, by address; an IFUNC gives its implementations
    VEC(struct refusal) refusals;
    struct own_code own;
    function_list roots; // those of its functions that --under names
};

void file_selection_deinit(struct file_selection *file);

void selection_choose(struct selection *selection, const struct image *image,
                      enum default_choice by_default, struct file_selection *file);
// The default chooses by symbols alone, because a large program has room for few of its functions,
// and it is slow to demangle every name and find every source file. This does that work for one
// choice and sets its name. It returns false if the function turns out not to be the program's own.
bool selection_confirm(const struct file_selection *file, struct choice *choice);
