// Plans damaged machine code. The input is a byte of options, a byte that says where the second
// function starts, and then the code.
#include <assert.h>
#include <sys/mman.h>

#include "code/code.h"
#include "code/definitions.h"
#include "code/origins.h"
#include "code/references.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
    BASE = 0x400000,
    MAX_CODE = 4096,
    TEXT_SECTION = 1,
    NAMES_SECTION = 3,
};

static const char NAMES[] = "\0first\0second";

struct program {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    Elf64_Shdr sections[4];
    Elf64_Sym symbols[3];
    char names[sizeof NAMES];
    uint8_t code[MAX_CODE];
};

static Elf64_Sym symbol_for(unsigned name, size_t start, size_t end) {
    return (Elf64_Sym){name,
                       ELF64_ST_INFO(STB_LOCAL, STT_FUNC),
                       STV_DEFAULT,
                       TEXT_SECTION,
                       BASE + offsetof(struct program, code) + start,
                       end - start};
}

static struct object *open_program(const uint8_t *code, size_t size, size_t split) {
    size_t start = offsetof(struct program, code);
    struct program program = {
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                               EV_CURRENT},
                   .e_type = ET_EXEC,
                   .e_machine = EM_X86_64,
                   .e_version = EV_CURRENT,
                   .e_phoff = offsetof(struct program, segment),
                   .e_shoff = offsetof(struct program, sections),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_phentsize = sizeof(Elf64_Phdr),
                   .e_phnum = 1,
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = ARRAY_SIZE(program.sections),
                   .e_shstrndx = NAMES_SECTION},
        .segment = {.p_type = PT_LOAD,
                    .p_flags = PF_R | PF_X,
                    .p_vaddr = BASE,
                    .p_filesz = start + size,
                    .p_memsz = start + size},
        .sections = {{0},
                     {.sh_type = SHT_PROGBITS,
                      .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                      .sh_addr = BASE + start,
                      .sh_offset = start,
                      .sh_size = size},
                     {.sh_type = SHT_SYMTAB,
                      .sh_offset = offsetof(struct program, symbols),
                      .sh_size = sizeof program.symbols,
                      .sh_link = NAMES_SECTION,
                      .sh_entsize = sizeof(Elf64_Sym)},
                     {.sh_type = SHT_STRTAB,
                      .sh_offset = offsetof(struct program, names),
                      .sh_size = sizeof NAMES}},
        .symbols = {{0}, symbol_for(1, 0, split), symbol_for(sizeof "\0first", split, size)},
    };
    memcpy(program.names, NAMES, sizeof NAMES);
    memcpy(program.code, code, size);
    int fd = memfd_create("input", MFD_CLOEXEC);
    struct object *object;
    if (write(fd, &program, start + size) != (ssize_t)(start + size) ||
        object_open(fd, "input", &(struct debug_search){0}, &object))
        abort();
    return object;
}

static void check_point(struct object *object, const struct probe_point *point,
                        const struct register_set *wanted) {
    struct instruction instruction = instruction_at(object, point->address);
    assert(instruction.probing == (point->stepped ? PROBING_STEPPED : PROBING_EMULATED));
    assert(point->condition == CONDITION_ALWAYS || instruction.flow == FLOW_BRANCH);
    assert(point->view.holder[CPU_SP] < CPU_PC);
    for (unsigned reg = 0; reg < CPU_PC; reg++)
        assert(!(wanted->general & register_bit(reg)) || point->view.holder[reg] < CPU_PC);
    uint64_t address = object_function_range_at(object, point->address).start;
    assert(address);
    while (address < point->address)
        address += instruction_at(object, address).length;
    assert(address == point->address);
}

static void check_function(struct object *object, struct code *code,
                           const struct function *function, const struct code_request *request) {
    code_entry_uses(code, function);
    code_result_is_read(code, function, request->result);
    find_definitions(object, function, request->result, DEFINITIONS_EACH);
    AUTO(origins_destroyp) struct origins *origins = origins_create(object, function);
    struct origin slot = {.kind = ORIGIN_UNSTORED};
    origins_fill_gaps(origins, 0, INT32_MAX, (struct entry_address){CPU_SP, -16}, 1, &slot);
    AUTO(vec_deinit) function_list choices = {0};
    code_resolver_choices(code, function, &choices);

    const struct code_plan *plan;
    AUTO(error_destroyp) struct error *error = code_plan_function(code, function, request, &plan);
    if (error)
        return;
    const struct register_set none = {0};
    check_point(object, &plan->entry, &request->arguments);
    assert((plan->unsafe_with & HAZARD_ALWAYS) ||
           (plan->entry.view.stack_offset == 0 && plan->loop_count == 0));
    for (size_t i = 0; i < plan->loop_count; i++)
        check_point(object, &plan->loops[i], &none);
    for (size_t i = 0; i < plan->exit_count; i++)
        check_point(object, &plan->exits[i].point,
                    plan->exits[i].kind == EXIT_RETURN ? &request->result : &none);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 4 || size - 2 > MAX_CODE)
        return 0;
    AUTO(object_destroyp)
    struct object *object = open_program(data + 2, size - 2, 1 + data[1] % (size - 3));
    AUTO(code_destroyp) struct code *code = code_create(object);
    struct code_request request = {
        .arguments = {.general = data[0] & 0x1e, .memory = data[0] & 0x20},
        .result = {.general = data[0] & 1},
        .hazards = data[0] & 0x40 ? code_hazards(code).kinds | HAZARD_UNWINDS : 0,
        .unmoved = data[0] & 0x80,
    };
    size_t count;
    const struct function *functions = object_functions(object, &count);
    for (size_t i = 0; i < count; i++)
        check_function(object, code, &functions[i], &request);
    return 0;
}
