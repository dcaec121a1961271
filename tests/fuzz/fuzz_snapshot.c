// Any bytes give either an error and no output, or one valid JSON value.
#include <stdint.h>

#include "format/json_scan.h"
#include "store/unpack.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO(buf_deinit) struct buf json = {0};
    AUTO(error_destroyp)
    struct error *error = snapshot_to_json((struct slice){(const char *)data, size}, &json);
    if (error ? json.length != 0 : json_scan_check(buf_slice(&json)).length == 0)
        abort();
    return 0;
}
