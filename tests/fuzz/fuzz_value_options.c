// The input is the text of a --read or of an option like it, a NUL, and then a hit's data.
// Any text gives an error or a well-formed read list, and any hit's data decodes to valid JSON.
#include <fcntl.h>

#include "decode/values.h"
#include "format/json_scan.h"
#include "store/unpack.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char signature[] =
    "typedef struct node { struct node *next, **all; const char *names[3]; int small : 5;"
    "  union { double real; char text[8]; struct { long secret; } in; } u; short grid[2][2]; } "
    "node;"
    "enum state { IDLE, BUSY = -1 }; struct pair { int a; char *b; };"
    "enum state f(node *n, int count, struct pair pair, node whole, void *raw, double x, ...)";

static void require(bool condition) {
    if (!condition)
        abort();
}

// Any function of this program will do, since its types are declared.
static struct value_subject subject_for(struct declarations *declarations) {
    static struct object *object;
    if (!object)
        require(!object_open(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), "fuzzer",
                             &(struct debug_search){0}, &object));
    struct value_subject subject = {object, .name = "main",
                                    .function = object_find_function(object, "main")};
    require(subject.function &&
            !declarations_add_signature(declarations, signature, &subject.prototype));
    return subject;
}

static void check_ops(const struct capture *capture) {
    for (size_t i = 0; i < capture->op_count; i++) {
        const struct read_op *op = &capture->ops[i];
        require(op->a < SLOT_COUNT && op->b < SLOT_COUNT && op->to < SLOT_COUNT);
        if (op->code <= READ_LOAD)
            require(op->to >= SLOT_SCRATCH);
        if (op->code >= READ_JUMP_EQUAL && op->code <= READ_JUMP_SPENT)
            require(i + 1 + op->immediate <= capture->op_count);
    }
}

static void check_decoding(const struct capture *arguments, const struct capture *result,
                           struct slice memory) {
    // One chunk at address 0x1000, at which all the registers point.
    __u64 registers[CPU_REGISTER_COUNT];
    for (size_t i = 0; i < CPU_REGISTER_COUNT; i++)
        registers[i] = 0x1000;
    AUTO(buf_deinit) struct buf chunks = {0};
    buf_add(&chunks, &(struct chunk){.address = 0x1000, .size = memory.length},
            sizeof(struct chunk));
    buf_add(&chunks, memory.data, memory.length);
    struct hit_data hit_data = {registers, .chunks = buf_slice(&chunks)};

    struct decoder *decoder = decoder_create(100);
    AUTO(buf_deinit) struct buf json = {0};
    AUTO(buf_deinit) struct buf packed = {0};
    struct event_values values;
    decode_arguments(decoder, arguments, &hit_data, &values);
    require(json_scan_check(values.args).length && json_scan_check(values.kwargs).length);
    require(!values.lossy.length || json_scan_check(values.lossy).length);
    require(!values.literal.length || json_scan_check(values.literal).length);
    decode_result(decoder, result, &hit_data, arguments, &hit_data, &values);
    require(json_scan_check(values.result).length);
    require(!values.outputs.length || json_scan_check(values.outputs).length);
    for (size_t i = 0; i < capture_argument_count(arguments); i++) {
        packed.length = 0;
        if (decode_snapshot(decoder, arguments, &hit_data, i, &packed))
            require(!snapshot_to_json(buf_slice(&packed), &json));
    }
    decoder_destroy(decoder);
}

static void try_options(const struct value_options *options, struct declarations *declarations,
                        const struct value_subject *subject, struct slice memory) {
    AUTO(value_planner_destroyp) struct value_planner *planner = NULL;
    AUTO(error_destroyp)
    struct error *error = value_planner_create(options, declarations, &planner);
    if (error)
        return;
    struct function_values *values;
    error_destroy(values_plan(planner, subject, &values));
    struct register_view view = register_view_unmoved();
    const struct capture *arguments = values_capture_arguments(values, 1, &view);
    const struct capture *result = values_capture_result(values, 1, &view);
    check_ops(arguments);
    check_ops(result);
    check_decoding(arguments, result, memory);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    size_t length = strnlen((const char *)data, size), rest = length + (length < size);
    AUTO_FREE char *text = str_format("main:%.*s", (int)length, (const char *)data);
    struct slice memory = {(const char *)data + rest, size - rest};
    AUTO(declarations_destroyp) struct declarations *declarations = declarations_create();
    struct value_subject subject = subject_for(declarations);

    const char *word = text, *redaction = "secret";
    struct strings one = {&word, 1};
    struct value_options all[] = {{.reads = one},
                                  {.buffers = one},
                                  {.tags = one},
                                  {.fail_ifs = one},
                                  {.exit_reads = one, .outputs = true}};
    for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
        all[i].capture_max = 4096;
        all[i].redactions = (struct strings){&redaction, size % 2};
        try_options(&all[i], declarations, &subject, memory);
    }
    return 0;
}
