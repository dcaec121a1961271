#include "select/image.h"

#include <ctype.h>

#include "base/text.h"
#include "elf/elf_file.h"
#include "select/name_parts.h"
#include "select/pattern.h"

enum {
    CORE_LIBRARY_RATIO = 20, // it is at least this many times the size of its program
};

// The name without the version or variant after it: `clang` for clang++-14.
static size_t stem_length(const char *name) {
    size_t length = 0;
    while (isalpha((unsigned char)name[length]) || name[length] == '_')
        length++;
    return length;
}

bool image_has_as_core(const struct image *image, const struct object *library) {
    const struct object *program = image->objects[0];
    const char *name = object_short_name(program), *own = object_short_name(library);
    size_t length = stem_length(name);
    return length && text_starts_with(own, "lib") && strncmp(own + 3, name, length) == 0 &&
           !isalpha((unsigned char)own[3 + length]) && !object_is_runtime(library) &&
           object_file(library)->size / CORE_LIBRARY_RATIO >= object_file(program)->size;
}

// glibc loads modules of its own to look up names and to convert text.
static bool imports_loading_function(struct object *object) {
    static const char LOADING[] =
        "dlopen dlmopen iconv_open getpw* getgr* getsp* gethost* getserv* "
        "getaddrinfo getnameinfo initgroups";
    struct strings imports = object_imports(object);
    for (size_t i = 0; i < imports.count; i++)
        if (is_listed(LOADING, imports.items[i], strlen(imports.items[i])))
            return true;
    return false;
}

bool image_may_load_more(const struct image *image) {
    struct object *program = image->objects[0];
    // It may be the loader itself, or a static program that holds one.
    if (!object_interpreter(program))
        return !object_go_version(program);
    for (size_t i = 0; i < image->count; i++)
        if (!object_is_runtime(image->objects[i]) && imports_loading_function(image->objects[i]))
            return true;
    return false;
}
