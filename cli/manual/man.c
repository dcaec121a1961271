#include <ctype.h>

#include "cli/manual/manual.h"

// Left alone, roff would set these as typographic marks, which can't be pasted into a shell.
static const char *escape_of(char c) {
    switch (c) {
    case '\\':
        return "\\e";
    case '-':
        return "\\-";
    case '\'':
        return "\\(aq";
    case '"':
        return "\\(dq";
    case '^':
        return "\\(ha";
    case '~':
        return "\\(ti";
    case '|':
        return "|\\:"; // a long list of choices may be broken here
    default:
        return NULL;
    }
}

static void add_line(struct buf *out, struct slice text) {
    bool bold = false;
    // A line that starts with a dot would be a request.
    if (text.length && text.data[0] == '.')
        buf_add_text(out, "\\&");
    for (size_t i = 0; i < text.length; i++) {
        const char *escape = escape_of(text.data[i]);
        if (text.data[i] == '`') {
            bold = !bold;
            escape = bold ? "\\fB" : "\\fR";
        }
        buf_add(out, escape ?: &text.data[i], escape ? strlen(escape) : 1);
    }
    buf_add_char(out, '\n');
}

static void add_section(struct buf *out, const char *title) {
    buf_add_text(out, ".SH ");
    for (; *title; title++)
        buf_add_char(out, (char)toupper(*title));
    buf_add_char(out, '\n');
}

static void add_subsection(struct buf *out, const char *title) {
    buf_add_text(out, ".SS ");
    add_line(out, slice_of(title));
}

static void add_paragraph(struct buf *out, struct slice text) {
    buf_add_text(out, ".PP\n");
    add_line(out, text);
}

// Lines are filled one by one, so that a long one is folded and not cut off.
static void add_code(struct buf *out, const char *lines) {
    buf_add_text(out, ".PP\n.RS 4\n");
    while (*lines) {
        size_t length = strcspn(lines, "\n");
        buf_add_text(out, *lines == '#' ? "" : ".ft B\n");
        add_line(out, (struct slice){lines, length});
        buf_add_text(out, ".ft R\n.br\n");
        lines += length + (lines[length] != '\0');
    }
    buf_add_text(out, ".RE\n");
}

// Each entry stands alone, under no heading.
static void add_list(struct buf *out, const char *heading) {
    (void)out;
    (void)heading;
}

static void add_entry(struct buf *out, const char *term, const char *meaning) {
    AUTO_FREE char *bold = str_format("`%s`", term);
    buf_add_text(out, ".TP\n");
    add_line(out, slice_of(bold));
    add_line(out, slice_of(meaning));
}

void write_man(struct buf *out) {
    buf_add_text(out, ".TH TRACER 1 \"\" \"tracer " TRACER_VERSION "\" \"User Commands\"\n"
                      ".nh\n.ad l\n"
                      ".SH NAME\ntracer \\- record the function calls of unmodified programs\n"
                      ".SH SYNOPSIS\n.B tracer\n.I COMMAND\n.RI [ OPTIONS ]\n");
    add_section(out, "Description");
    add_paragraph(out, slice_of("`tracer` records the function calls of unmodified Linux programs, "
                                "with their arguments and results, through eBPF. It writes them to "
                                "files, from which its reports are made."));
    reference_add(out, &(struct markup){add_section, add_subsection, add_paragraph, add_code,
                                        add_list, add_entry});
    add_section(out, "Files");
    add_entry(out, ".tracer/CLUSTER/nodeN/trace/RUN_ID/",
              "a run: its records in `calls.jsonl`, with `trace.json`, `summary.json` and `log`");
    add_entry(out, ".tracer/CLUSTER/nodeN/store/inputs/", "snapshots of arguments");
    add_section(out, "See also");
    add_paragraph(out, slice_of("The rest of the manual is in `share/doc/tracer` under the prefix "
                                "of the installation, such as `/usr/share/doc/tracer`."));
}
