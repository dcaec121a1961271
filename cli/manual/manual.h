// The manual page, the command reference and the completions, written from the command tables.
// This folder is a program of its own that runs during the build.
#pragma once

#include "base/buf.h"
#include "cli/command.h"

// A page's markup. Text may have `code` in backquotes.
struct markup {
    void (*section)(struct buf *out, const char *title);
    void (*subsection)(struct buf *out, const char *title);
    void (*paragraph)(struct buf *out, struct slice text);
    void (*code)(struct buf *out, const char *lines);
    // A list of terms and their meanings: its start, which says what the terms are, and each entry.
    void (*list)(struct buf *out, const char *heading);
    void (*entry)(struct buf *out, const char *term, const char *meaning);
};

// What the manual page and the command reference have in common.
void reference_add(struct buf *out, const struct markup *markup);

void write_man(struct buf *out);
void write_markdown(struct buf *out);
void write_bash(struct buf *out);
void write_zsh(struct buf *out);
