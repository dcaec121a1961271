#include "elf/names.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>

#include "base/text.h"

enum {
    LONGEST_NAME = 16 << 10,
    // libiberty refuses longer C++ symbols, so they are cut to this length. What is lost is mostly
    // the parameter list, which names don't show.
    LONGEST_CXX_SYMBOL = DEMANGLE_RECURSION_LIMIT / 2,
    RUST_HASH_DIGITS = 16,
};

static const char digits[] = "0123456789";

// Suffixes that compilers add to a function's symbol while it remains that function of the source.
// They are dropped from its name. Any other, such as `._omp_fn.0` or a coroutine's `.resume`, marks
// separate code, and stays.
static const struct suffix {
    const char *word;
    bool clone, partial;
} suffixes[] = {
    {"isra", true, false},    {"constprop", true, false},   {"part", true, true},
    {"clone", true, false},   {"specialized", true, false}, {"argprom", true, false},
    {"argelim", true, false}, {"lto_priv", false, false},   {"llvm", false, false},
    {"__uniq", false, false}, {"localalias", false, false},
};

static const struct suffix *find_suffix(const char *word, size_t length) {
    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
        if (strlen(suffixes[i].word) == length && memcmp(suffixes[i].word, word, length) == 0)
            return &suffixes[i];
    return NULL;
}

// Where a symbol in Rust's legacy mangling ends and its suffixes begin; NULL for any other symbol.
// The first dot does not tell, since that mangling uses dots itself.
static const char *legacy_rust_end(const char *symbol) {
    if (!text_starts_with(symbol, "_ZN") || !isdigit((unsigned char)symbol[3]))
        return NULL;
    for (const char *at = symbol; (at = strstr(at, "17h"));) {
        at += strlen("17h");
        if (strspn(at, "0123456789abcdef") != RUST_HASH_DIGITS)
            continue;
        const char *end = at + RUST_HASH_DIGITS;
        if (end[0] == 'E' && (!end[1] || end[1] == '.'))
            return end + 1;
    }
    return NULL;
}

static const char *suffixes_of(const char *symbol) {
    const char *end = legacy_rust_end(symbol);
    return end ? end : strchrnul(symbol + (*symbol == '.'), '.');
}

size_t name_length_without_suffixes(const char *symbol) {
    return suffixes_of(symbol) - symbol;
}

static enum language language_of(const char *symbol) {
    if (legacy_rust_end(symbol) || (text_starts_with(symbol, "_R") && symbol[2] &&
                                    strchr("NIMXYC", symbol[2]) && strpbrk(symbol, digits)))
        return LANGUAGE_RUST;
    return text_starts_with(symbol, "_Z") ? LANGUAGE_CXX : LANGUAGE_C;
}

struct name_traits name_traits(const char *symbol) {
    struct name_traits traits = {
        .language = language_of(symbol),
        .thunk = text_starts_with(symbol, "_ZT") && symbol[3] && strchr("hvc", symbol[3]),
    };
    for (const char *at = suffixes_of(symbol); *at;) {
        size_t length = strcspn(++at, ".");
        const struct suffix *suffix = find_suffix(at, length);
        traits.clone |= suffix && suffix->clone;
        traits.partial |= suffix && suffix->partial;
        at += length;
    }
    return traits;
}

size_t name_split_parent(const char *symbol, bool *doubtful) {
    static const char *const words[] = {".cold", ".warm", ".eh", ".__part"};
    const char *end = strrchr(symbol, '.');
    if (!end)
        return 0;
    bool numbered = end[1] && !end[1 + strspn(end + 1, digits)];
    size_t length = numbered ? (size_t)(end - symbol) : strlen(symbol);
    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        size_t word = strlen(words[i]);
        if (length > word && memcmp(symbol + length - word, words[i], word) == 0) {
            *doubtful = numbered && i == 0;
            return length - word;
        }
    }
    return 0;
}

// Appends the suffixes that stay in the name. A number is kept or dropped with the word before it.
static void add_kept_suffixes(struct buf *out, const char *at) {
    for (bool keep = false; *at;) {
        size_t length = strcspn(at + 1, ".");
        if (strspn(at + 1, "0123456789ABCDEF") != length)
            keep = !find_suffix(at + 1, length);
        if (keep)
            buf_add(out, at, length + 1);
        at += length + 1;
    }
}

struct demangling {
    struct buf *out;
    jmp_buf too_long;
};

// Receives the demangler's output. With back-references, a short symbol can stand for an enormous
// name, and longjmp() is the only way to stop libiberty.
static void collect(const char *text, size_t length, void *context) {
    struct demangling *demangling = context;
    if (demangling->out->length + length > LONGEST_NAME)
        longjmp(demangling->too_long, 1);
    buf_add(demangling->out, text, length);
}

static bool demangle(const char *symbol, enum language language, int options, struct buf *out) {
    struct demangling demangling = {.out = out};
    if (setjmp(demangling.too_long))
        return false;
    if (language == LANGUAGE_RUST)
        return rust_demangle_callback(symbol, options, collect, &demangling);
    return cplus_demangle_v3_callback(symbol, options, collect, &demangling);
}

static bool skip_text(const char **at, const char *text) {
    if (**at != *text || !text_starts_with(*at, text))
        return false;
    *at += strlen(text);
    return true;
}

// Returns the place after the bracket that closes the one at `at`, or the end of the text. The `>`
// of `->` is not a bracket.
static const char *skip_brackets(const char *at, char open, char close) {
    for (size_t depth = 0; *at; at++) {
        if (*at == open)
            depth++;
        else if (*at == close && !(close == '>' && at[-1] == '-') && --depth == 0)
            return at + 1;
    }
    return at;
}

// If `at` follows the word `operator`, the length of the operator's signs; else 0. The brackets in
// `operator<` and its like must not be paired.
static size_t operator_length(const char *name, const char *at) {
    static const char word[] = "operator";
    if ((size_t)(at - name) < strlen(word) || memcmp(at - strlen(word), word, strlen(word)) != 0)
        return 0;
    const char *start = at - strlen(word);
    if (start > name && (isalnum((unsigned char)start[-1]) || start[-1] == '_'))
        return 0;
    return text_starts_with(at, "()") ? 2 : strspn(at, "<>=-*");
}

// Skips a parameter list and its qualifiers. Even when told to leave those out, the demangler
// prints them for a function that encloses a lambda or a local class, or that a thunk leads to.
static const char *skip_parameters(const char *at) {
    const char *end = skip_brackets(at, '(', ')');
    while (skip_text(&end, " const") || skip_text(&end, " volatile") || skip_text(&end, " &&") ||
           skip_text(&end, " &"))
        ;
    return !*end || text_starts_with(end, "::") ? end : at;
}

// Skips an anonymous namespace, an ABI tag or a parameter list at `at`, if there is one.
static const char *skip_noise(const char *name, const char *at, int depth) {
    if (skip_text(&at, "(anonymous namespace)::"))
        return at;
    if (*at == '[' && text_starts_with(at, "[abi:"))
        return skip_brackets(at, '[', ']');
    // After a space or a `*)`, the bracket belongs to the type of a conversion operator.
    if (*at == '(' && depth == 0 && at > name && at[-1] != ' ' &&
        !(at > name + 1 && at[-2] == '*' && at[-1] == ')'))
        return skip_parameters(at);
    return at;
}

static void add_cxx_name(struct buf *out, const char *name) {
    int depth = 0;
    for (const char *at = name; *at;) {
        size_t length = strcspn(at, "([{}<>-");
        if (!length)
            length = operator_length(name, at);
        const char *kept = length ? at : skip_noise(name, at, depth);
        if (!length && kept == at) {
            depth += (*at == '<' || *at == '{') - (*at == '>' || *at == '}');
            length = 1;
        }
        buf_add(out, at, length);
        at = kept + length;
    }
}

// Whether `<...>` holds only the path of a type, and not `Type as Trait`, a slice or the like.
static bool is_plain_type(const char *open, const char *close) {
    for (const char *at = open + 1; at < close;) {
        if (*at == '<')
            at = skip_brackets(at, '<', '>');
        else if (strchr(" &*([", *at++))
            return false;
    }
    return true;
}

// The v0 mangling gives `<a::Type>::method::<T>` where the source has `a::Type::method<T>`.
static void add_rust_name(struct buf *out, const char *name) {
    const char *close = *name == '<' ? skip_brackets(name, '<', '>') - 1 : NULL;
    bool unwrap = close && *close == '>' && is_plain_type(name, close);
    for (const char *at = name + unwrap; *at; at++) {
        if (text_starts_with(at, "::<") && !text_starts_with(at, "::<impl "))
            at++;
        else if (!unwrap || at != close)
            buf_add_char(out, *at);
    }
}

// Type arguments become `[...]`, as in Go's tracebacks. `%2e` and `·` are how Go's tools write a
// dot that is part of a name.
static void add_go_name(struct buf *out, const char *symbol) {
    bool generated = text_starts_with(symbol, "type.") || text_starts_with(symbol, "type:");
    for (const char *at = symbol; *at;) {
        if (*at == '[' && !generated) {
            buf_add_text(out, "[...]");
            at = skip_brackets(at, '[', ']');
        } else if (skip_text(&at, "%2e") || skip_text(&at, "·")) {
            buf_add_char(out, '.');
        } else {
            buf_add_char(out, *at++);
        }
    }
}

void name_add_source(struct buf *out, const char *symbol, enum language language) {
    if (language == LANGUAGE_GO) {
        add_go_name(out, symbol);
        return;
    }
    language = language_of(symbol);
    const char *rest = suffixes_of(symbol);
    size_t length = rest - symbol;
    bool cut = language == LANGUAGE_CXX && length > LONGEST_CXX_SYMBOL;
    AUTO_FREE char *mangled = str_copy_n(symbol, cut ? LONGEST_CXX_SYMBOL : length);
    AUTO(buf_deinit) struct buf name = {0};
    if (language == LANGUAGE_C || !demangle(mangled, language, DMGL_NO_OPTS, &name))
        buf_add(out, symbol, length);
    else if (language == LANGUAGE_RUST)
        add_rust_name(out, buf_text(&name));
    else
        add_cxx_name(out, buf_text(&name));
    add_kept_suffixes(out, rest);
}

bool name_add_with_parameters(struct buf *out, const char *symbol) {
    AUTO_FREE char *mangled = str_copy_n(symbol, suffixes_of(symbol) - symbol);
    AUTO(buf_deinit) struct buf name = {0};
    if (language_of(symbol) != LANGUAGE_CXX ||
        !demangle(mangled, LANGUAGE_CXX, DMGL_PARAMS | DMGL_RET_DROP, &name))
        return false;
    buf_add(out, name.data, name.length);
    return true;
}
