#include "elf/object.h"

#include "arch/arch.h"
#include "base/order.h"
#include "base/text.h"
#include "elf/debug_file.h"
#include "elf/debug_image.h"
#include "elf/functions.h"
#include "elf/go_module.h"
#include "elf/mini_debug.h"
#include "elf/names.h"

struct object {
    struct elf_file *file;
    struct debug_search search;
    struct dynamic dynamic;
    const char *soname, *interpreter;
    VEC(struct address_range) code_ranges;
    struct arena arena;

    // The rest is read on first use.
    struct {
        bool debug_file, dwarf, go, functions, imports;
    } loaded;
    struct debug_file debug_file;
    struct elf_file *mini_debug, *shared_file;
    struct debug_image image, shared_image;
    struct go_table go;
    struct go_module go_module;
    bool go_module_sought;
    struct symbols symbols;
    struct functions functions;
    bool stripped;
    struct map source_names; // by the address of the symbol's text
    VEC(const char *) imports;
};

// Sets the flag, and returns true if it was not set before.
static bool first_use(bool *loaded) {
    bool first = !*loaded;
    *loaded = true;
    return first;
}

static struct error *check_loadable(const struct elf_file *file) {
    GElf_Ehdr header;
    if (!gelf_getehdr(file->elf, &header))
        return error_create("%s has a damaged ELF header", file->path);
    if (header.e_type != ET_EXEC && header.e_type != ET_DYN)
        return error_create("%s is %s, not a program or a shared library", file->path,
                            header.e_type == ET_REL    ? "an object file"
                            : header.e_type == ET_CORE ? "a core dump"
                                                       : "an unknown kind of ELF file");
    if (!elf_file_segment(file, PT_LOAD))
        return error_create("%s is cut short or damaged: it has no segment to load", file->path);
    VEC_FOREACH (segment, &file->segments) {
        const GElf_Phdr *load = &segment->header;
        if (load->p_type == PT_LOAD && load->p_filesz &&
            (load->p_offset > file->size || load->p_filesz > file->size - load->p_offset))
            return error_create("%s is cut short: a segment lies past its end", file->path);
    }
    return NULL;
}

static void read_layout(struct object *object) {
    const struct elf_file *file = object->file;
    const GElf_Phdr *interpreter = elf_file_segment(file, PT_INTERP);
    if (interpreter)
        object->interpreter =
            string_table_at(elf_file_read(file, interpreter->p_offset, interpreter->p_filesz), 0);
    VEC_FOREACH (segment, &file->segments) {
        const GElf_Phdr *load = &segment->header;
        if (load->p_type == PT_LOAD && (load->p_flags & PF_X) && load->p_filesz)
            VEC_PUSH(&object->code_ranges,
                     (struct address_range){load->p_vaddr, load->p_vaddr + load->p_filesz});
    }
}

struct error *object_open(int fd, const char *path, const struct debug_search *search,
                          struct object **object) {
    AUTO(object_destroyp) struct object *opened = NEW(struct object);
    TRY(elf_file_open(fd, path, &opened->file));
    TRY(check_loadable(opened->file));
    if (search)
        opened->search = *search;
    if (opened->search.root)
        opened->search.root = arena_string(&opened->arena, opened->search.root);
    if (opened->search.cache_dir)
        opened->search.cache_dir = arena_string(&opened->arena, opened->search.cache_dir);
    if (opened->search.data_root)
        opened->search.data_root = arena_string(&opened->arena, opened->search.data_root);
    dynamic_init(opened->file, &opened->dynamic);
    const char *soname = dynamic_string(&opened->dynamic, DT_SONAME, 0);
    // musl's loader is also its C library, and answers to that name whether or not it has a soname.
    if (!soname && text_starts_with(basename(path), "ld-musl-"))
        soname = "libc.so";
    opened->soname = soname ? arena_string(&opened->arena, soname) : NULL;
    read_layout(opened);
    TRY(object_check_unchanged(opened));
    *object = TAKE(opened);
    return NULL;
}

static void free_parts(struct object *object) {
    vec_deinit(&object->imports);
    map_deinit(&object->source_names);
    functions_deinit(&object->functions);
    symbols_deinit(&object->symbols);
    go_table_deinit(&object->go);
    debug_image_deinit(&object->image);
    debug_image_deinit(&object->shared_image);
    elf_file_destroy(object->debug_file.file);
    elf_file_destroy(object->mini_debug);
    elf_file_destroy(object->shared_file);
    arena_deinit(&object->arena);
    vec_deinit(&object->code_ranges);
    dynamic_deinit(&object->dynamic);
}

void object_destroy(struct object *object) {
    if (!object)
        return;
    free_parts(object);
    elf_file_destroy(object->file);
    free(object);
}

void object_close(struct object *object) {
    struct elf_file *file = object->file;
    free_parts(object);
    elf_file_close(file);
    // `file` is not written to, since another thread may be asking for the path.
    memset(&object->search, 0, sizeof *object - offsetof(struct object, search));
    object->dynamic.file = file;
    memset(&object->loaded, true, sizeof object->loaded);
}

uint64_t object_estimate_memory(const struct object *object) {
    // Of large DWARF, only a part is ever read.
    enum {
        FOR_EACH_SYMBOL = 400,
        FOR_EACH_DWARF_BYTE = 8,
        MOST_FOR_DWARF = 32 << 20,
    };
    uint64_t dwarf =
        object->image.dwarf ? dwarf_handle_section(object->image.dwarf, DWARF_INFO).length : 0;
    uint64_t inflated = object->image.copies[DWARF_INFO] ? 2 * dwarf : 0;
    return MAX(object->symbols.all.count, object->functions.all.count) * FOR_EACH_SYMBOL +
           inflated + MIN(dwarf * FOR_EACH_DWARF_BYTE, (uint64_t)MOST_FOR_DWARF);
}

struct error *object_check_unchanged(const struct object *object) {
    if (elf_file_changed(object->file))
        return error_create("%s was written to after it was read", object->file->path);
    return NULL;
}

void object_trim(const struct object *object) {
    elf_file_trim(object->file);
    elf_file_trim(object->debug_file.file);
    elf_file_trim(object->shared_file);
}

const char *object_path(const struct object *object) {
    return object->file->path;
}

int object_fd(const struct object *object) {
    return object->file->fd;
}

Elf *object_elf(const struct object *object) {
    return object->file->elf;
}

const struct elf_file *object_file(const struct object *object) {
    return object->file;
}

const struct dynamic *object_dynamic(const struct object *object) {
    return &object->dynamic;
}

static const struct elf_file *debug_file_of(struct object *object) {
    if (first_use(&object->loaded.debug_file))
        object->debug_file = debug_file_find(object->file, &object->search);
    return object->debug_file.file;
}

static Dwarf *load_image(const struct object *object, const struct elf_file *file,
                         struct debug_image *image) {
    AUTO(error_destroyp) struct error *error = debug_image_init(file, image);
    if (error)
        notice(object->search.notices, NOTICE_INFO, "%s", error_message(error));
    return image->dwarf;
}

Dwarf *object_dwarf(struct object *object) {
    if (!first_use(&object->loaded.dwarf))
        return object->image.dwarf;
    const struct elf_file *holder =
        debug_image_is_in(object->file) ? object->file : debug_file_of(object);
    if (!holder || !debug_image_is_in(holder) || !load_image(object, holder, &object->image))
        return NULL;
    if (!debug_file_needs_shared(holder))
        return object->image.dwarf;
    object->shared_file = debug_file_find_shared(holder, &object->search);
    if (object->shared_file && load_image(object, object->shared_file, &object->shared_image))
        dwarf_setalt(object->image.dwarf, object->shared_image.dwarf);
    else // without the shared file, structs would seem to lack members
        debug_image_deinit(&object->image);
    return object->image.dwarf;
}

void object_read_dwarf_lines(struct object *object) {
    AUTO(error_destroyp) struct error *error = debug_image_read_lines(&object->image);
    error_keep_first(&error, debug_image_read_lines(&object->shared_image));
    if (error)
        notice(object->search.notices, NOTICE_INFO, "%s", error_message(error));
}

static const struct elf_file *dwarf_holder(const struct object *object) {
    return debug_image_is_in(object->file) ? object->file : object->debug_file.file;
}

void object_add_why_no_dwarf(struct buf *out, struct object *object) {
    const struct elf_file *holder = dwarf_holder(object);
    if (holder) {
        buf_printf(out,
                   debug_image_is_in(holder) ? "the debug information in %s can't be used"
                                             : "its debug file %s holds only symbols",
                   holder->path);
        return;
    }
    buf_add_text(out, "it has no debug information, and ");
    debug_file_add_places(out, object->file, &object->search);
}

const char *object_dwarf_path(const struct object *object) {
    return dwarf_holder(object)->path;
}

bool object_dwarf_changed(const struct object *object) {
    return elf_file_changed(dwarf_holder(object)) ||
           (object->shared_file && elf_file_changed(object->shared_file));
}

const struct debug_search *object_debug_search(const struct object *object) {
    return &object->search;
}

const char *object_soname(const struct object *object) {
    return object->soname;
}

const char *object_interpreter(const struct object *object) {
    return object->interpreter;
}

static const struct go_table *go_table_of(struct object *object) {
    if (first_use(&object->loaded.go)) {
        go_table_init(&object->dynamic, &object->go);
        if (object->go.functions.count)
            object_trim(object);
    }
    return &object->go;
}

unsigned object_go_version(struct object *object) {
    return go_table_of(object)->version;
}

bool object_go_position(struct object *object, uint64_t address, struct go_position *position) {
    return go_table_position(go_table_of(object), address, position);
}

const struct go_module *object_go_module(struct object *object) {
    if (first_use(&object->go_module_sought) && object_go_version(object))
        object->go_module = go_module_find(object);
    return &object->go_module;
}

struct slice object_go_funcdata(struct object *object, uint64_t address, enum go_funcdata which) {
    return go_module_funcdata(object, go_table_of(object), address, which);
}

bool object_go_inlined_call(struct object *object, uint64_t address, struct go_inlined_call *call) {
    return go_module_inlined_call(object, go_table_of(object), address, call);
}

static void load_symbols(struct object *object, const unwind_ranges *unwind) {
    struct symbols *symbols = &object->symbols;
    symbols->file = object->file;
    symbols_add_exports(symbols, dynamic_symbols(&object->dynamic));
    size_t exports = symbols->all.count;
    symbols_add_table(symbols, object->file, NULL);
    // `strip --discard-all` and `strip --keep-symbol` leave a table, but not a whole one.
    bool partly_stripped =
        elf_file_section(object->file, ".gnu_debuglink") && !debug_image_is_in(object->file);
    if ((symbols->all.count == exports || partly_stripped) && debug_file_of(object))
        symbols_add_table(symbols, object->debug_file.file,
                          object->debug_file.trusted ? NULL : unwind);
    if (symbols->all.count == exports && (object->mini_debug = mini_debug_open(object->file)))
        symbols_add_table(symbols, object->mini_debug, NULL);
    symbols_add_go(symbols, go_table_of(object));
    object->stripped = symbols->all.count == exports;
    symbols_sort(symbols);
}

static const struct functions *functions_of(struct object *object) {
    if (first_use(&object->loaded.functions)) {
        AUTO(vec_deinit) unwind_ranges unwind = {0};
        eh_frame_read(object->file, &unwind);
        load_symbols(object, &unwind);
        functions_init(&object->symbols, &unwind, &object->go, &object->functions);
        // If the file changed meanwhile, what was read may be half of one build and half of
        // another.
        if (elf_file_changed(object->file)) {
            functions_deinit(&object->functions);
            symbols_deinit(&object->symbols);
        }
        object_trim(object);
    }
    return &object->functions;
}

bool object_is_stripped(struct object *object) {
    functions_of(object);
    return object->stripped;
}

bool object_is_runtime(const struct object *object) {
    static const char *const prefixes[] = {
        "libc.so",      "libc.musl-", "libpthread.so",  "libdl.so",    "librt.so",
        "ld-linux",     "ld-musl-",   "libstdc++.so",   "libgcc_s.so", "libc++.so",
        "libc++abi.so", "libstd-",    "libunwind.so.1",
    };
    const char *name = object_soname(object);
    if (!name)
        name = basename(object->file->path);
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
        if (text_starts_with(name, prefixes[i]) && strstr(name, ".so"))
            return true;
    return false;
}

bool object_is_program(const struct object *object) {
    GElf_Ehdr header;
    return (gelf_getehdr(object_elf(object), &header) && header.e_type == ET_EXEC) ||
           (dynamic_value(&object->dynamic, DT_FLAGS_1) & DF_1_PIE);
}

uint64_t object_pointer_at(struct object *object, uint64_t address) {
    return dynamic_pointer_at(&object->dynamic, address);
}

struct slice object_bytes(const struct object *object, uint64_t address) {
    return elf_file_bytes(object->file, address);
}

bool object_code_offset(const struct object *object, uint64_t address, uint64_t *offset) {
    return elf_file_is_code(object->file, address) && object_file_offset(object, address, offset);
}

bool object_file_offset(const struct object *object, uint64_t address, uint64_t *offset) {
    const struct segment *segment = elf_file_segment_at(object->file, address);
    if (segment)
        *offset = segment->header.p_offset + (address - segment->header.p_vaddr);
    return segment;
}

bool object_offset_address(const struct object *object, uint64_t offset, uint64_t *address) {
    VEC_FOREACH (segment, &object->file->segments) {
        const GElf_Phdr *load = &segment->header;
        if (load->p_type == PT_LOAD && offset - load->p_offset < load->p_filesz) {
            *address = load->p_vaddr + (offset - load->p_offset);
            return true;
        }
    }
    return false;
}

const struct address_range *object_code_ranges(const struct object *object, size_t *count) {
    *count = object->code_ranges.count;
    return object->code_ranges.items;
}

const struct function *object_functions(struct object *object, size_t *count) {
    const struct functions *functions = functions_of(object);
    *count = functions->all.count;
    return functions->all.items;
}

const struct function *object_function_at(struct object *object, uint64_t address) {
    return functions_at(functions_of(object), address);
}

const struct function *object_function_entered_at(struct object *object, uint64_t address) {
    const struct function *function = object_function_at(object, address);
    return function && function->address == address ? function : NULL;
}

struct address_range object_function_range_at(struct object *object, uint64_t address) {
    const struct function *function = object_function_at(object, address);
    for (size_t i = 0; function && i < function->range_count; i++)
        if (address >= function->ranges[i].start && address < function->ranges[i].end)
            return function->ranges[i];
    return (struct address_range){0, 0};
}

const struct function *object_function_in_slot(struct object *object, uint64_t slot) {
    const struct section *table = elf_file_section(object->file, ".got");
    if (!table || slot - table->header.sh_addr >= table->header.sh_size)
        return NULL;
    return object_function_entered_at(object, dynamic_pointer_at(&object->dynamic, slot));
}

static struct slice without_abi_suffix(const char *symbol) {
    struct slice name = slice_of(symbol);
    if (text_ends_with(symbol, ".abi0"))
        name.length -= strlen(".abi0");
    return name;
}

const struct function *object_find_function(struct object *object, const char *symbol) {
    functions_of(object);
    const struct function *found = NULL;
    const struct symbol *best = NULL;
    struct slice name = without_abi_suffix(symbol);
    for (const struct symbol *each = NULL; (each = symbols_named(&object->symbols, name, each));) {
        const struct function *function = object_function_entered_at(object, each->address);
        if (!function || each->kind > SYMBOL_LABEL)
            continue;
        if (!found ||
            (found->wrapper == function->wrapper ? symbol_outranks(each, best) : found->wrapper)) {
            found = function;
            best = each;
        }
    }
    return found;
}

bool object_find_symbol(struct object *object, const char *symbol, uint64_t *address) {
    functions_of(object);
    const struct symbol *best = NULL;
    struct slice name = without_abi_suffix(symbol);
    for (const struct symbol *each = NULL; (each = symbols_named(&object->symbols, name, each));)
        if (!best || symbol_outranks(each, best))
            best = each;
    if (best)
        *address = best->address;
    return best;
}

bool object_find_only_symbol(struct object *object, const char *symbol, uint64_t *address) {
    if (!object_find_symbol(object, symbol, address))
        return false;
    struct slice name = slice_of(symbol);
    for (const struct symbol *each = NULL; (each = symbols_named(&object->symbols, name, each));)
        if (each->address != *address)
            return false;
    return true;
}

const struct symbol *object_variable_at(struct object *object, uint64_t address) {
    functions_of(object);
    VEC_FOREACH (symbol, &object->symbols.all)
        if (symbol->kind == SYMBOL_DATA && address - symbol->address < symbol->size)
            return symbol;
    return NULL;
}

bool object_find_data(struct object *object, const char *name, struct data_symbol *data) {
    functions_of(object);
    *data = (struct data_symbol){.slot = dynamic_data_slot(&object->dynamic, name)};
    struct slice text = slice_of(name);
    for (const struct symbol *each = NULL; (each = symbols_named(&object->symbols, text, each));) {
        if (each->kind != SYMBOL_DATA || each->old_version)
            continue;
        if (data->address && data->address != each->address)
            return false;
        data->address = each->address;
        data->size = each->size;
    }
    return data->address || data->slot;
}

bool object_has_symbol_at(struct object *object, const char *symbol, uint64_t address) {
    functions_of(object);
    struct slice name = slice_of(symbol);
    for (const struct symbol *each = NULL; (each = symbols_named(&object->symbols, name, each));)
        if (each->address == address)
            return true;
    return false;
}

const char *object_function_name(struct object *object, const struct function *function,
                                 size_t index) {
    if (index >= function->symbols.count)
        return NULL;
    const char *symbol = function->symbols.items[index];
    bool plain = function->language == LANGUAGE_GO
                     ? !strpbrk(symbol, "[%·")
                     : !text_starts_with(symbol, "_Z") && !text_starts_with(symbol, "_R") &&
                           !strchr(symbol, '.');
    if (plain)
        return symbol;
    char *name = map_get(&object->source_names, (uintptr_t)symbol);
    if (!name) {
        AUTO(buf_deinit) struct buf text = {0};
        name_add_source(&text, symbol, function->language);
        name = arena_string_n(&object->arena, text.data, text.length);
        map_put(&object->source_names, (uintptr_t)symbol, name);
    }
    return name;
}

struct strings object_imports(struct object *object) {
    if (first_use(&object->loaded.imports)) {
        const struct symbol_table *table = dynamic_symbols(&object->dynamic);
        for (size_t i = 0; i < table->count; i++) {
            const Elf64_Sym *symbol = &table->symbols[i];
            unsigned type = ELF64_ST_TYPE(symbol->st_info);
            const char *name = string_table_at(table->names, symbol->st_name);
            if (symbol->st_shndx == SHN_UNDEF && type != STT_OBJECT && type != STT_TLS && name &&
                *name)
                VEC_PUSH(&object->imports, name);
        }
    }
    return (struct strings){object->imports.items, object->imports.count};
}

// The relocation of a GOT slot, or of the slot that a PLT stub jumps through.
static const Elf64_Rela *slot_relocation(struct object *object, uint64_t address) {
    const struct elf_file *file = object->file;
    bool stub =
        file->sections.count ? elf_file_is_plt(file, address) : elf_file_is_code(file, address);
    if (stub && !arch_stub_slot(elf_file_bytes(file, address), address, &address))
        return NULL;
    return dynamic_relocation_at(&object->dynamic, address);
}

const char *object_import_at(struct object *object, uint64_t address) {
    const Elf64_Rela *relocation = slot_relocation(object, address);
    if (!relocation)
        return NULL;
    const struct symbol_table *table = dynamic_symbols(&object->dynamic);
    uint64_t type = ELF64_R_TYPE(relocation->r_info), index = ELF64_R_SYM(relocation->r_info);
    if ((type != arch.relocation_got && type != arch.relocation_plt) || index >= table->count)
        return NULL;
    return string_table_at(table->names, table->symbols[index].st_name);
}

const struct function *object_resolver_at(struct object *object, uint64_t address) {
    const Elf64_Rela *relocation = slot_relocation(object, address);
    if (!relocation || ELF64_R_TYPE(relocation->r_info) != arch.relocation_resolver)
        return NULL;
    return object_function_entered_at(object, relocation->r_addend);
}
