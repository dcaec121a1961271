#include "report/html/page.h"

#include "base/embed.h"
#include "base/json.h"

#define VIEWER "user/report/html/viewer/"
// clang-format off
#define MODULES(MODULE) \
    MODULE(activity) MODULE(address) MODULE(cards) MODULE(chart) MODULE(details) MODULE(dom) \
    MODULE(findings) MODULE(flame) MODULE(heading) MODULE(links) MODULE(main) MODULE(run) \
    MODULE(samples) MODULE(search) MODULE(table) MODULE(text) MODULE(time) MODULE(timeline) \
    MODULE(values) MODULE(viewer)
// clang-format on

EMBED(viewer_page, VIEWER "page.html");
EMBED(viewer_style, VIEWER "style.css");
EMBED(viewer_guard, VIEWER "guard.js");
#define EMBED_MODULE(name) EMBED(module_##name, VIEWER #name ".js");
MODULES(EMBED_MODULE)

void page_add_base64(struct buf *out, const void *data, size_t length) {
    const unsigned char *bytes = data;
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < length; at += 3) {
        size_t taken = length - at < 3 ? length - at : 3;
        uint32_t group = 0;
        for (size_t i = 0; i < taken; i++)
            group |= (uint32_t)bytes[at + i] << (16 - 8 * i);
        char quartet[] = "====";
        for (size_t i = 0; i <= taken; i++)
            quartet[i] = digits[group >> (18 - 6 * i) & 63];
        buf_add(out, quartet, 4);
    }
}

// The modules import each other by these names. A data: URL keeps them within the one file.
static void add_import_map(struct buf *out) {
#define LIST_MODULE(name) {"viewer/" #name ".js", module_##name},
    static const struct { const char *name, *text; } modules[] = {MODULES(LIST_MODULE)};
    buf_add_text(out, "{\"imports\":{");
    for (size_t i = 0; i < ARRAY_SIZE(modules); i++) {
        json_add_key(out, modules[i].name);
        buf_add_text(out, "\"data:text/javascript;charset=utf-8;base64,");
        page_add_base64(out, modules[i].text, strlen(modules[i].text));
        buf_add_char(out, '"');
    }
    buf_add_text(out, "}}");
}

// Copies the page up to a placeholder, and returns what follows that.
static const char *copy_page_to(struct buf *out, const char *page, const char *placeholder) {
    const char *at = strstr(page, placeholder);
    buf_add(out, page, at - page);
    return at + strlen(placeholder);
}

void page_add_start(struct buf *out) {
    const char *page = copy_page_to(out, viewer_page, "{{guard}}");
    buf_add_text(out, viewer_guard);
    page = copy_page_to(out, page, "{{style}}");
    buf_add_text(out, viewer_style);
    page = copy_page_to(out, page, "{{imports}}");
    add_import_map(out);
    copy_page_to(out, page, "{{data}}");
}

void page_add_end(struct buf *out) {
    buf_add_text(out, strstr(viewer_page, "{{data}}") + strlen("{{data}}"));
}
