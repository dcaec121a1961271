// Any text as a --signature, and as the inside of a cast.
#include "cdecl/declarations.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = str_copy_n((const char *)data, size);
    AUTO(declarations_destroyp) struct declarations *declarations = declarations_create();
    const struct prototype *prototype;
    AUTO(error_destroyp)
    struct error *error = declarations_add_signature(declarations, text, &prototype);
    if (!error) {
        AUTO(buf_deinit) struct buf shown = {0};
        prototype_add_text(&shown, prototype, prototype->name);
        for (size_t i = 0; i < prototype->parameter_count; i++)
            type_target(prototype->parameters[i].type);
    }
    const struct type *type;
    size_t position = 0;
    error_destroy(declarations_parse_type(declarations, text, &position, &type));
    if (position > strlen(text))
        abort();
    return 0;
}
