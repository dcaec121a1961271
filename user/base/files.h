// File operations that are safe in a directory that someone else can change: none follows a planted
// link, and what they make is private (0700, 0600). They act as the calling thread, so root wraps
// them in AS_USER.
#pragma once

#include <stdbool.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/vec.h"

// Strings that the list owns. All zeros is an empty one.
struct names {
    VEC(char *) list;
};

void names_deinit(struct names *names);

// The path from the root, with its links left as they are.
NEVER_NULL char *path_absolute(const char *path);

// An open directory. All zeros means that none is open.
struct directory {
    int fd;     // O_PATH
    char *path; // as the user would write it
};

// Opens `root`, a path that the user gave, and then the path `below` it, which may be NULL. Links
// are followed only on the way to `root`, and by root only if they are root's or the acting user's.
MUST_USE struct error *directory_open(const char *root, const char *below,
                                      struct directory *directory);
// The same, making what is missing. The paths made are added to `made`, unless it is NULL.
MUST_USE struct error *directory_make(const char *root, const char *below, struct names *made,
                                      struct directory *directory);
// Opens, or with `make` also makes, a path below an open directory.
MUST_USE struct error *directory_enter(const struct directory *parent, const char *below, bool make,
                                       struct directory *directory);
// Opens the directory that holds `path`, and points `name` at the path's last part.
MUST_USE struct error *directory_open_parent(const char *path, struct directory *directory,
                                             const char **name);
void directory_deinit(struct directory *directory);

// Appends its entries but "." and "..", in no order.
MUST_USE struct error *directory_list(const struct directory *directory, struct names *names);
// Removes an entry and all beneath it, if it exists, and adds the size of the files to `*bytes`.
MUST_USE struct error *directory_remove(const struct directory *directory, const char *name,
                                        uint64_t *bytes);

// `flags` are those of open(2). Opening never waits, even for a FIFO.
MUST_USE struct error *file_open(const struct directory *directory, const char *name, int flags,
                                 int *fd);
// Appends the contents of a file of at most `limit` bytes.
MUST_USE struct error *file_read(const struct directory *directory, const char *name, size_t limit,
                                 struct buf *out);
// Writes lines at the end of a regular file. After a failure it holds no part of a line.
MUST_USE struct error *file_append_lines(int fd, const char *path, struct slice lines);

// A file that is written under a hidden name, so that it appears whole or not at all. All zeros is
// none.
struct draft {
    int directory; // borrowed
    int fd;
    char *path; // where it will appear
    char *name, *hidden_name;
};

// The directory outlives the draft.
MUST_USE struct error *draft_init(const struct directory *directory, const char *name,
                                  struct draft *draft);
// Closes the file, and removes it unless it was published.
void draft_deinit(struct draft *draft);
// Gives the file its name, in place of whatever had it.
MUST_USE struct error *draft_publish(struct draft *draft);
// The same, but if the name is taken the error's errno is EEXIST.
MUST_USE struct error *draft_publish_once(struct draft *draft);
// Whether a draft could have this hidden name. One is left behind when its writer is killed.
bool is_draft_name(const char *name);

// Drafts and publishes a whole file.
MUST_USE struct error *file_replace(const struct directory *directory, const char *name,
                                    struct slice contents);
