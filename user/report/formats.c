#include "report/formats.h"

struct error *report_write(report_format *format, const char *path, int fd, const char *name,
                           const struct notices *notices) {
    AUTO(walk_destroyp) struct walk *walk = NULL;
    TRY(walk_create(path, NULL, &walk));
    AUTO(output_deinit) struct output out = {.fd = fd, .name = name, .notices = notices};
    TRY(format(walk, &out));
    return output_finish(&out);
}
