// A file mapped for reading. Only the pages that are touched take memory, and they can be given
// back at any time without moving anything.
//
// Someone may write to the file meanwhile, so whatever must not change has to be copied. Pages that
// are lost, because the file was truncated or its disk failed, read as zeros instead of killing the
// process. For that, no thread that reads a mapping may block SIGBUS.
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "base/buf.h"
#include "base/error.h"

struct mapped_file;

// `size` is not 0. The descriptor may be closed afterwards.
MUST_USE struct error *mapped_file_create(int fd, const char *path, size_t size,
                                          struct mapped_file **file);
void mapped_file_destroy(struct mapped_file *file);

// A zero follows them, so even a string that has lost its end can be read safely.
struct slice mapped_file_bytes(const struct mapped_file *file);
bool mapped_file_lost_pages(const struct mapped_file *file);
// Gives back the memory. Any thread may call this, even while others read.
void mapped_file_trim(const struct mapped_file *file);

// A SIGBUS that some process sent is handed to `handler`, in a signal handler. It is fatal without.
void mapped_files_on_sent_signal(void (*handler)(const siginfo_t *info));
