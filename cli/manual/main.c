#include "base/text.h"
#include "cli/console.h"
#include "cli/manual/manual.h"

static const struct {
    const char *name;
    void (*write)(struct buf *out);
} formats[] = {
    {"man", write_man}, {"markdown", write_markdown}, {"bash", write_bash}, {"zsh", write_zsh}};

static struct error *print(const char *format) {
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        if (text_equal(format, formats[i].name)) {
            AUTO(buf_deinit) struct buf out = {0};
            formats[i].write(&out);
            return console_print(buf_slice(&out));
        }
    }
    return error_create("usage: write-manual man|markdown|bash|zsh");
}

int main(int argc, char **argv) {
    AUTO(error_destroyp) struct error *error = print(argc == 2 ? argv[1] : "");
    if (error)
        console_say(error_message(error));
    return error ? EXIT_ERROR : 0;
}
