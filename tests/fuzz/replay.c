// Runs a fuzz target once on each file named, so that old findings are tested without libFuzzer.
#include <stdio.h>

#include "base/alloc.h"
#include "base/io.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        AUTO(buf_deinit) struct buf file = {0};
        AUTO(error_destroyp) struct error *error = io_read_path(argv[i], 64 << 20, &file);
        if (error) {
            fprintf(stderr, "%s\n", error_message(error));
            return 1;
        }
        // Of the exact size, so that a read past the end is seen.
        AUTO_FREE uint8_t *input = mem_copy(file.data, file.length);
        LLVMFuzzerTestOneInput(input, file.length);
    }
    printf("%s: %d inputs\n", basename(argv[0]), argc - 1);
    return 0;
}
