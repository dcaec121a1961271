#include "cli/manual/manual.h"

struct term {
    const char *name, *meaning;
};

static const struct term value_terms[] = {
    {"RUN", "a run's id or a unique prefix of it, a run directory, a `.jsonl` or `.jsonl.zst` "
            "file, or `-` for standard input. Left out, it is the newest run"},
    {"TIME", "seconds (`0.1`), or a number and a unit: `250us`, `10ms`, `2s`, `5m`, `3h`, `7d`"},
    {"SIZE", "bytes, or a number and `k`, `m` or `g` (powers of 1024)"},
    {0},
};

static const struct term status_terms[] = {
    {"0", "success"},
    {"1", "`diff` found that the runs differ"},
    {"2", "an error, or `doctor` found that nothing can be recorded here"},
    {"125, 126, 127", "`run` failed itself, could not run the program, or did not find it. "
                      "Otherwise its status is the program's"},
    {0},
};

static const struct term variable_terms[] = {
    {"DEBUGINFOD_URLS", "the servers that `--debuginfod` asks; nothing else uses the network"},
    {"NO_COLOR", "if set, reports have no colour"},
    {"TRACER_DEBUG_BPF", "if set, shows why the kernel refused the BPF programs"},
    {"TRACER_DISABLE",
     "kernel features to do without, with commas between them: `multi_links`, `uretprobes`, "
     "`realtime`, `ptrace`, `vectors`, `thread_reports`"},
    {"TRACER_NO_MOVED_PROBES", "if set, each entry probe stays on the first instruction"},
    {0},
};

struct page {
    struct buf *out;
    const struct markup *markup;
    const struct command *const *commands;
    size_t command_count;
};

static void add_paragraphs(const struct page *page, const char *text) {
    while (*(text += strspn(text, "\n"))) {
        size_t length = strcspn(text, "\n");
        page->markup->paragraph(page->out, (struct slice){text, length});
        text += length;
    }
}

static void add_terms(const struct page *page, const char *heading, const struct term *terms) {
    page->markup->list(page->out, heading);
    for (; terms->name; terms++)
        page->markup->entry(page->out, terms->name, terms->meaning);
}

static void add_option(const struct page *page, const struct option_spec *option) {
    AUTO(buf_deinit) struct buf term = {0};
    AUTO(buf_deinit) struct buf meaning = {0};
    if (option->letter)
        buf_printf(&term, "-%c, ", option->letter);
    buf_printf(&term, "--%s", option->name);
    if (option->value)
        buf_printf(&term, " %s", option->value);
    buf_add_text(&meaning, option->help);
    if (option->variable)
        buf_printf(&meaning, " [`%s`]", option->variable);
    page->markup->entry(page->out, buf_text(&term), buf_text(&meaning));
}

static void add_options(const struct page *page, const struct option_group *group) {
    for (const struct option_spec *option = group->options; option->name; option++)
        add_option(page, option);
}

// Lists the commands that take the group, and returns the first if there are several, else NULL.
static const struct command *find_sharers(const struct page *page, const struct option_group *group,
                                          struct buf *names) {
    const struct command *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < page->command_count; i++) {
        const struct command *command = page->commands[i];
        for (const struct option_group *const *own = command->groups; own && *own; own++) {
            if (*own != group)
                continue;
            first = first ?: command;
            if (names)
                buf_printf(names, "%s`%s`", count ? ", " : "", command->name);
            count++;
        }
    }
    return count > 1 ? first : NULL;
}

static void add_command_options(const struct page *page, const struct command *command) {
    AUTO(buf_deinit) struct buf shared = {0};
    bool listing = false;
    for (const struct option_group *const *group = command->groups; group && *group; group++) {
        if (find_sharers(page, *group, NULL)) {
            buf_printf(&shared, "%s%s", shared.length ? "; " : "Shared options: ", (*group)->title);
            continue;
        }
        if (!listing)
            page->markup->list(page->out, "option");
        listing = true;
        add_options(page, *group);
    }
    if (shared.length)
        buf_add_char(&shared, '.');
    add_paragraphs(page, buf_text(&shared));
}

static void add_command(const struct page *page, const struct command *command) {
    AUTO_FREE char *title = str_format("tracer %s", command->name);
    AUTO_FREE char *usage =
        str_format("%s%s%s\n", title, *command->operands ? " " : "", command->operands);
    page->markup->subsection(page->out, title);
    page->markup->code(page->out, usage);
    add_paragraphs(page, command->description ?: command->summary);
    add_command_options(page, command);
    page->markup->code(page->out, command->examples);
}

// Each group comes once, with the first command that takes it.
static void add_shared_options(const struct page *page, const struct command *command) {
    for (const struct option_group *const *group = command->groups; group && *group; group++) {
        AUTO(buf_deinit) struct buf takers = {0};
        buf_add_text(&takers, "For ");
        if (find_sharers(page, *group, &takers) != command)
            continue;
        buf_add_char(&takers, '.');
        page->markup->subsection(page->out, (*group)->title);
        add_paragraphs(page, buf_text(&takers));
        page->markup->list(page->out, "option");
        add_options(page, *group);
    }
}

static void add_overview(const struct page *page) {
    page->markup->list(page->out, "command");
    for (size_t i = 0; i < page->command_count; i++)
        page->markup->entry(page->out, page->commands[i]->name, page->commands[i]->summary);
    add_paragraphs(page, "Only `run` and `attach` need root. Every command takes `--help`, and "
                         "`tracer --version` prints the version.");
    add_terms(page, "value", value_terms);
}

void reference_add(struct buf *out, const struct markup *markup) {
    struct page page = {out, markup, NULL, 0};
    page.commands = commands_all(&page.command_count);
    add_overview(&page);
    markup->section(out, "Commands");
    for (size_t i = 0; i < page.command_count; i++)
        add_command(&page, page.commands[i]);
    markup->section(out, "Shared options");
    for (size_t i = 0; i < page.command_count; i++)
        add_shared_options(&page, page.commands[i]);
    markup->section(out, "Environment");
    add_paragraphs(&page, "A variable in brackets after an option stands in for it, and the option "
                          "wins. `sudo` drops variables, so prefer the option there. The others:");
    add_terms(&page, "variable", variable_terms);
    markup->section(out, "Exit status");
    add_terms(&page, "status", status_terms);
}
