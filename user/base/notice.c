#include "base/notice.h"

#include "base/alloc.h"

void notice(const struct notices *notices, enum notice_level level, const char *format, ...) {
    if (!notices)
        return;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = str_vformat(format, arguments);
    va_end(arguments);
    notices->show(notices->context, level, text);
}
