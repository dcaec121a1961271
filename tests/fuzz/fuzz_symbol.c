// Linkage names, through the demanglers and what tidies their output.
#include "elf/names.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *symbol = str_copy_n((const char *)data, size);
    AUTO(buf_deinit) struct buf name = {0};
    name_add_source(&name, symbol, name_traits(symbol).language);
    name_add_source(&name, symbol, LANGUAGE_GO);
    bool doubtful;
    if (name_split_parent(symbol, &doubtful) > size)
        abort();
    return 0;
}
