#include "cli/manual/manual.h"

// In a table, a bar ends the cell even inside backquotes.
static void add_escaped(struct buf *out, struct slice text, bool in_table) {
    bool in_code = false;
    for (size_t i = 0; i < text.length; i++) {
        char c = text.data[i];
        in_code ^= c == '`';
        if (c == '|' ? in_table : !in_code && strchr("\\*_<", c))
            buf_add_char(out, '\\');
        buf_add_char(out, c);
    }
}

static void add_section(struct buf *out, const char *title) {
    buf_printf(out, "\n## %s\n", title);
}

static void add_subsection(struct buf *out, const char *title) {
    buf_printf(out, "\n### %s\n", title);
}

static void add_paragraph(struct buf *out, struct slice text) {
    buf_add_char(out, '\n');
    add_escaped(out, text, false);
    buf_add_char(out, '\n');
}

static void add_code(struct buf *out, const char *lines) {
    buf_printf(out, "\n```\n%s%s```\n", lines, lines[strlen(lines) - 1] == '\n' ? "" : "\n");
}

static void add_entry(struct buf *out, const char *term, const char *meaning) {
    AUTO_FREE char *code = str_format("`%s`", term);
    buf_add_text(out, "| ");
    add_escaped(out, slice_of(code), true);
    buf_add_text(out, " | ");
    add_escaped(out, slice_of(meaning), true);
    buf_add_text(out, " |\n");
}

static void add_list(struct buf *out, const char *heading) {
    buf_printf(out, "\n| %s | meaning |\n|---|---|\n", heading);
}

void write_markdown(struct buf *out) {
    buf_add_text(out, "<!-- `make docs` writes this page from the command tables in cli/. -->\n"
                      "# Command reference\n");
    reference_add(out, &(struct markup){add_section, add_subsection, add_paragraph, add_code,
                                        add_list, add_entry});
}
