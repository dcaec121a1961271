// The ELF files of the traced processes, each opened once however many processes map it.
#pragma once

#include "elf/object.h"
#include "target/mappings.h"

struct objects;

typedef VEC(struct object *) object_list;

bool object_list_has(const object_list *list, const struct object *object);

// `search` is copied; its `root` is set for each file.
struct objects *objects_create(const struct debug_search *search);
void objects_destroy(struct objects *objects);
DEFINE_GUARD(struct objects *, objects_destroy)

MUST_USE struct error *objects_open_mapping(struct objects *objects,
                                            const struct mappings *mappings,
                                            const struct mapping *mapping, struct object **object);
// Appends the files that a process has mapped, its main program first. Fails if that one can't be
// read, or for want of descriptors or memory; of another file that can't, it gives a notice.
MUST_USE struct error *objects_add_mapped(struct objects *objects, const struct mappings *mappings,
                                          object_list *list);
// Appends a program in this process's view of the files.
MUST_USE struct error *objects_add_program(struct objects *objects, const char *path,
                                           object_list *list);
// If the first of the list is the dynamic loader, puts before it the program that `command` tells
// it to run. `pid` is as below. objects_add_mapped() does this by itself.
void objects_look_behind_loader(struct objects *objects, pid_t pid, struct strings command,
                                object_list *list);
// Appends the libraries that the first of the list will start with in process `pid`, or with 0 in a
// child of this one, where they are not yet listed.
void objects_add_needed(struct objects *objects, pid_t pid, object_list *list);

// A build may run thousands of programs, so of the files that are not in `in_use`, only the most
// recently used stay open. This closes the others, each after a call of `forget`. Their objects
// stay valid but empty (see object_close()), and a file that is met again gets a new one.
void objects_close_idle(struct objects *objects, const object_list *in_use,
                        void (*forget)(void *context, struct object *object), void *context);
