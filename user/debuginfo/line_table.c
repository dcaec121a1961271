#include "debuginfo/line_table.h"

#include "base/text.h"

struct line_table line_table_open(struct dwarf_index *index, Dwarf_Die *unit) {
    object_read_dwarf_lines(index->object);
    struct line_table table = {.unit = unit};
    if (!unit || dwarf_getsrclines(unit, &table.lines, &table.count) != 0)
        table.count = 0;
    return table;
}

struct line_row line_table_row(const struct line_table *table, size_t at) {
    Dwarf_Line *entry = dwarf_onesrcline(table->lines, at);
    struct line_row row = {.file = dwarf_linesrc(entry, NULL, NULL)};
    int line = 0, column = 0;
    bool ends = false;
    dwarf_lineaddr(entry, &row.address);
    dwarf_lineno(entry, &line);
    dwarf_linecol(entry, &column);
    dwarf_linebeginstatement(entry, &row.statement);
    dwarf_lineprologueend(entry, &row.prologue_end);
    dwarf_lineendsequence(entry, &ends);
    row.line = ends || !row.file ? 0 : line;
    row.column = column;
    return row;
}

size_t line_table_seek(const struct line_table *table, uint64_t address) {
    size_t at = 0;
    for (size_t end = table->count; at < end;) {
        size_t middle = at + (end - at) / 2;
        if (line_table_row(table, middle).address < address)
            at = middle + 1;
        else
            end = middle;
    }
    return at;
}

struct line_row line_table_row_of(const struct line_table *table, uint64_t address) {
    size_t after = line_table_seek(table, address + 1);
    return after ? line_table_row(table, after - 1) : (struct line_row){0};
}

// dwarf_decl_file() takes DWARF 5's file 0, which clang uses, for none.
struct unit_file unit_file_of(struct dwarf_index *index, Dwarf_Die *die, unsigned attribute) {
    Dwarf_Attribute found;
    Dwarf_Word number;
    Dwarf_Die unit;
    Dwarf_Half version;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &number) != 0 ||
        !dwarf_cu_die(found.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
        (number == 0 && version < 5))
        return (struct unit_file){0};
    Dwarf_Die *owner = &dwarf_index_unit(index, &unit)->skeleton;
    object_read_dwarf_lines(index->object);
    if (dwarf_getsrcfiles(owner, &files, NULL) != 0)
        return (struct unit_file){0};
    return (struct unit_file){owner, dwarf_filesrc(files, number, NULL, NULL)};
}

void unit_file_add_path(struct buf *out, struct unit_file file) {
    const char *directory = die_string(file.unit, DW_AT_comp_dir) ?: "", *name = file.name;
    size_t length = strlen(directory);
    bool whole =
        name[0] == '/' || !length || (strncmp(name, directory, length) == 0 && name[length] == '/');
    AUTO_FREE char *path = whole ? str_copy(name) : str_format("%s/%s", directory, name);
    bool absolute = path[0] == '/';
    AUTO(vec_deinit) VEC(const char *) parts = {0};
    for (char *rest, *part = strtok_r(path, "/", &rest); part; part = strtok_r(NULL, "/", &rest)) {
        if (text_equal(part, "..") && parts.count && !text_equal(VEC_LAST(&parts), ".."))
            parts.count--;
        else if (!text_equal(part, "."))
            VEC_PUSH(&parts, part);
    }
    for (size_t i = 0; i < parts.count; i++) {
        buf_add_text(out, i || absolute ? "/" : "");
        buf_add_text(out, parts.items[i]);
    }
}

bool unit_file_matches(struct unit_file file, const char *wanted) {
    if (!file.name || !text_equal(basename(file.name), basename(wanted)))
        return false;
    AUTO(buf_deinit) struct buf buffer = {0};
    unit_file_add_path(&buffer, file);
    const char *path = buf_text(&buffer);
    return text_equal(path, wanted) ||
           (text_ends_with(path, wanted) && path[buffer.length - strlen(wanted) - 1] == '/');
}
