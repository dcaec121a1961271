#include "cdecl/c_lexer.h"

#include <ctype.h>

#include "base/text.h"

struct lexer {
    bool qualified, system;
    uint8_t pack;
    VEC(uint8_t) pushed_packs;
};

bool c_token_among(const struct c_token *token, const char *words) {
    const char *text = token->text.data;
    size_t length = token->text.length;
    for (const char *at = words; length && *at; at++)
        if (*at == text[0] && (at == words || at[-1] == ' ') && strncmp(at, text, length) == 0 &&
            (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

static bool in_word(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '$' || (unsigned char)c >= 0x80;
}

static const char *skip_word(const char *at) {
    while (in_word(*at))
        at++;
    return at;
}

// Past the bracket that closes the one at `at`; `at` itself if none does.
static const char *skip_brackets(const char *at, char close) {
    size_t depth = 0;
    for (const char *end = at; *end && *end != ';'; end++) {
        depth += *end == *at;
        if (*end == close && --depth == 0)
            return end + 1;
    }
    return at;
}

// Past one more part of a qualified name; `at` itself if there is none.
static const char *skip_name_part(const char *start, const char *at) {
    if (at - start >= 8 && text_starts_with(at - 8, "operator"))
        return text_starts_with(at, "()") ? at + 2 : at + strspn(at, "+-*/%^&|~!=<>[],");
    if (text_starts_with(at, "::{"))
        return skip_brackets(at + 2, '}');
    if (text_starts_with(at, "::") && (in_word(at[2]) || at[2] == '~'))
        return skip_word(at + 3);
    if (text_starts_with(at, ".("))
        return skip_brackets(at + 1, ')');
    if (at[0] == '<' && at[1] != '<')
        return skip_brackets(at, '>');
    if (at[0] == '.' && in_word(at[1]))
        return skip_word(at + 1);
    // The path of a Go package, which a dot ends.
    size_t path = strcspn(at, ". ()[],;");
    return (at[0] == '/' || at[0] == '-') && at[path] == '.' ? at + path : at;
}

static const char *skip_name(const struct lexer *lexer, const char *start) {
    const char *end = skip_word(start);
    for (const char *next; lexer->qualified && (next = skip_name_part(start, end)) != end;)
        end = next;
    return end;
}

static const char *skip_number(const char *at) {
    while (in_word(*at) || *at == '.')
        at++;
    return at;
}

static const char *skip_quoted(const char *at) {
    char quote = *at++;
    while (*at && *at != quote && *at != '\n')
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return at + (*at == quote);
}

static const char *skip_punctuation(const char *at) {
    static const char *const long_ones[] = {"...", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"};
    for (size_t i = 0; i < ARRAY_SIZE(long_ones); i++)
        if (at[0] == long_ones[i][0] && text_starts_with(at, long_ones[i]))
            return at + strlen(long_ones[i]);
    return at + 1;
}

static void read_pack(struct lexer *lexer, const char *arguments) {
    if (strstr(arguments, "push"))
        VEC_PUSH(&lexer->pushed_packs, lexer->pack);
    else if (strstr(arguments, "pop") && lexer->pushed_packs.count)
        lexer->pack = lexer->pushed_packs.items[--lexer->pushed_packs.count];
    else
        lexer->pack = 0;
    const char *last = strrchr(arguments, ',') ?: strchr(arguments, '(');
    unsigned long pack = last ? strtoul(last + 1, NULL, 0) : 0;
    if (pack && pack <= 16 && (pack & (pack - 1)) == 0)
        lexer->pack = pack;
}

// The preprocessor leaves line markers, `# 12 "/usr/include/stdio.h" 1 3`, and pragmas.
static const char *read_directive(struct lexer *lexer, const char *at) {
    const char *end = strchrnul(at, '\n');
    AUTO_FREE char *line = str_copy_n(at, end - at);
    const char *flags = strrchr(line, '"');
    if (text_starts_with(line, "#pragma pack"))
        read_pack(lexer, line);
    else if (flags && line[1] == ' ')
        lexer->system = strchr(flags, '3') != NULL;
    return end;
}

static const char *skip_blanks(struct lexer *lexer, const char *text, const char *at) {
    for (const char *close;;) {
        if (isspace((unsigned char)*at))
            at++;
        else if (*at == '#' && (at == text || at[-1] == '\n'))
            at = read_directive(lexer, at);
        else if (at[0] == '/' && at[1] == '/')
            at = strchrnul(at, '\n');
        else if (at[0] == '/' && at[1] == '*' && (close = strstr(at + 2, "*/")))
            at = close + 2;
        else
            return at;
    }
}

static enum c_token_kind kind_of(char first) {
    if (isdigit((unsigned char)first))
        return C_NUMBER;
    if (in_word(first))
        return C_WORD;
    return first == '"' ? C_STRING : first == '\'' ? C_CHARACTER : C_PUNCTUATION;
}

void c_tokenize(const char *text, bool qualified, c_token_list *tokens) {
    struct lexer lexer = {.qualified = qualified};
    const char *at = text;
    while (*(at = skip_blanks(&lexer, text, at))) {
        enum c_token_kind kind = kind_of(*at);
        const char *end = kind == C_WORD          ? skip_name(&lexer, at)
                          : kind == C_NUMBER      ? skip_number(at)
                          : kind == C_PUNCTUATION ? skip_punctuation(at)
                                                  : skip_quoted(at);
        VEC_PUSH(tokens, (struct c_token){kind, {at, end - at}, lexer.pack, lexer.system});
        at = end;
    }
    VEC_PUSH(tokens, (struct c_token){.kind = C_END, .text = {at, 0}});
    vec_deinit(&lexer.pushed_packs);
}
