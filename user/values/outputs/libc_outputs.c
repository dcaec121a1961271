// What the calls of the C library write through their pointers. Each is shown only if the call
// succeeded, and only as far as it wrote, so that nothing of the memory's old contents is taken for
// its output.
#include "values/outputs/outputs.h"

#include <sys/socket.h>

#include "base/text.h"
#include "select/name_parts.h"

enum {
    VECTORS_SHOWN = 4, // of the buffers of one readv
};

enum filling {
    FILLS_RESULT,  // as many elements as the result says, and at most `other`
    FILLS_ITEMS,   // the result times `other` bytes
    FILLS_OTHER,   // `other` bytes
    FILLS_COUNTED, // `*other` bytes, and at most as many as that was at entry
    FILLS_TEXT,    // a string, unless `other` is 0
    FILLS_LINE,    // it points at the address of as many bytes as the result says
    FILLS_VALUE,   // one of `type`
    FILLS_IF_ANY,  // the same, unless the result is 0
    FILLS_VECTORS, // the result is spread over an array of `struct iovec`
    FILLS_MESSAGE, // the same, of a `struct msghdr`
};

// The names of calls and parameters are those of cdecl/libc_calls.txt.
static const struct libc_output {
    const char *calls, *pointer;
    enum filling filling;
    const char *other; // a parameter, or NULL
    const char *type;  // NULL for bytes
} LIBC_OUTPUTS[] = {
    {"read __read_chk pread __pread_chk __pread64_chk", "buf", FILLS_RESULT, "count", NULL},
    {"recv __recv_chk recvfrom __recvfrom_chk", "buf", FILLS_RESULT, "len", NULL},
    {"readlink __readlink_chk readlinkat __readlinkat_chk getrandom", "buf", FILLS_RESULT, "size",
     NULL},
    {"getxattr lgetxattr fgetxattr", "value", FILLS_RESULT, "size", NULL},
    {"listxattr", "list", FILLS_RESULT, "size", NULL},
    {"sprintf vsprintf __sprintf_chk __vsprintf_chk strftime", "dest", FILLS_RESULT, NULL, NULL},
    {"getgroups", "list", FILLS_RESULT, "size", "gid_t"},
    {"epoll_wait epoll_pwait", "events", FILLS_RESULT, "maxevents", arch_epoll_event_type},
    {"fread __fread_chk __fread_unlocked_chk", "ptr", FILLS_ITEMS, "size", NULL},
    {"getentropy", "buf", FILLS_OTHER, "size", NULL},
    {"accept accept4 getsockname getpeername recvfrom __recvfrom_chk", "addr", FILLS_COUNTED,
     "addrlen", NULL},
    {"getsockopt", "value", FILLS_COUNTED, "len", NULL},
    {"snprintf vsnprintf __snprintf_chk __vsnprintf_chk inet_ntop", "dest", FILLS_TEXT, "size",
     NULL},
    {"fgets __fgets_chk __fgets_unlocked_chk", "s", FILLS_TEXT, "size", NULL},
    {"getcwd __getcwd_chk", "buf", FILLS_TEXT, "size", NULL},
    {"gethostname", "name", FILLS_TEXT, "size", NULL},
    {"realpath __realpath_chk", "resolved", FILLS_TEXT, NULL, NULL},
    {"asprintf vasprintf __asprintf_chk __vasprintf_chk", "dest", FILLS_LINE, NULL, NULL},
    {"getline getdelim __getdelim", "line", FILLS_LINE, NULL, NULL},
    {"pipe pipe2", "pipefd", FILLS_VALUE, NULL, "int[2]"},
    {"socketpair", "fds", FILLS_VALUE, NULL, "int[2]"},
    {"stat lstat fstat fstatat __xstat __lxstat __fxstat __fxstatat", "statbuf", FILLS_VALUE, NULL,
     arch_stat_type},
    {"clock_gettime", "tp", FILLS_VALUE, NULL, "struct timespec"},
    {"clock_getres", "res", FILLS_VALUE, NULL, "struct timespec"},
    {"gettimeofday", "tv", FILLS_VALUE, NULL, "struct timeval"},
    {"wait waitpid wait3 wait4", "status", FILLS_IF_ANY, NULL, "int"},
    {"readv preadv", "iov", FILLS_VECTORS, NULL, NULL},
    {"recvmsg", "msg", FILLS_MESSAGE, NULL, NULL},
};

// The terms that the outputs of one parameter are made of.
struct filler {
    struct output_draft *draft;
    struct arena *arena;
    const char *name;
    bool secret;
    const struct term *pointer, *result;
    const struct term *other, *other_at_entry; // or NULL
    const struct term *succeeded;              // 1 or 0
};

static const struct term *is_below(const struct filler *filler, const struct term *a,
                                   const struct term *b) {
    return term_binary(filler->arena, TERM_BELOW, a, b);
}

static const struct term *is_nonzero(const struct filler *filler, const struct term *term) {
    return is_below(filler, term_constant(filler->arena, 0), term);
}

static const struct term *both(const struct filler *filler, const struct term *a,
                               const struct term *b) {
    return term_binary(filler->arena, TERM_MULTIPLY, a, b);
}

static const struct term *word_at(const struct filler *filler, const struct term *base,
                                  uint64_t offset) {
    return term_load(filler->arena, term_plus(filler->arena, base, offset), 8);
}

// A number or pointer as 64 bits; NULL if its place is unknown.
static const struct term *term_of(struct arena *arena, const struct value_location *location,
                                  const struct type *type) {
    return bound_term(arena, &(struct bound){type, .location = *location});
}

// The parameter that the table calls so, as it is at entry; or NULL.
static const struct term *parameter_named(const struct output_draft *draft, const char *name) {
    for (size_t i = 0; name && i < draft->libc->parameter_count; i++)
        if (text_equal(draft->libc->parameters[i].name, name))
            return term_of(draft->shaper->arena, &draft->passed->parameters[i],
                           draft->libc->parameters[i].type);
    return NULL;
}

static const struct type *type_of(const struct filler *filler, const char *text) {
    const struct type *type = NULL;
    size_t position = 0;
    if (text)
        error_destroy(declarations_parse_type(filler->draft->declarations, text, &position, &type));
    return type;
}

static void add(const struct filler *filler, const char *name, struct value value,
                const struct term *condition) {
    value.condition = condition;
    if (filler->secret)
        value.shape = shape_unreadable(filler->draft->shaper, WHY_REDACTED);
    outputs_add(filler->draft, name, value);
}

// With MSG_TRUNC, a stream socket throws the bytes away, and leaves the buffer as it was. The
// length is then made negative, so that it shows as unknown.
static const struct term *unless_discarded(const struct filler *filler, const struct term *count) {
    const struct term *flags =
        strstr(filler->draft->libc->name, "recv") ? parameter_named(filler->draft, "flags") : NULL;
    if (!flags)
        return count;
    struct arena *arena = filler->arena;
    const struct term *discards =
        term_bits(arena, term_kept(arena, flags), __builtin_ctz(MSG_TRUNC), 1, false);
    return term_make(arena,
                     (struct term){TERM_ADD, .a = count, .size = 1,
                                   .b = both(filler, discards, term_constant(arena, 1ULL << 63))});
}

static void add_vectors(const struct filler *filler, const struct term *vectors,
                        const struct term *count, const char *array) {
    struct arena *arena = filler->arena;
    const struct term *before = term_constant(arena, 0); // the room in the earlier ones
    for (size_t i = 0; i < VECTORS_SHOWN; i++) {
        uint64_t at = i * sizeof(struct iovec);
        const struct term *room = word_at(filler, vectors, at + offsetof(struct iovec, iov_len));
        const struct term *left = term_binary(arena, TERM_SUBTRACT, filler->result, before);
        const struct term *exists = is_below(filler, term_constant(arena, i), count);
        add(filler, arena_format(arena, "%s[%zu]", array, i),
            output_of_buffer(
                filler->draft->shaper, NULL, word_at(filler, vectors, at),
                unless_discarded(filler, term_binary(arena, TERM_MINIMUM, left, room))),
            both(filler, both(filler, filler->succeeded, exists),
                 is_below(filler, before, filler->result)));
        before = term_make(arena, (struct term){TERM_ADD, .a = before, .b = room, .size = 1});
    }
}

static const struct term *count_of(const struct filler *filler, enum filling filling) {
    struct arena *arena = filler->arena;
    switch (filling) {
    case FILLS_ITEMS:
        return term_binary(arena, TERM_MULTIPLY, filler->result, filler->other);
    case FILLS_OTHER:
        return filler->other;
    case FILLS_COUNTED:
        return term_binary(
            arena, TERM_MINIMUM, term_load(arena, filler->other, sizeof(socklen_t)),
            term_kept(arena, term_load(arena, filler->other_at_entry, sizeof(socklen_t))));
    default:
        return unless_discarded(
            filler, filler->other ? term_binary(arena, TERM_MINIMUM, filler->result, filler->other)
                                  : filler->result);
    }
}

static void add_known(struct filler *filler, const struct libc_output *known) {
    struct shaper *shaper = filler->draft->shaper;
    struct arena *arena = filler->arena;
    const struct term *wanted =
        both(filler, filler->succeeded, is_nonzero(filler, filler->pointer));
    const struct type *type = type_of(filler, known->filling == FILLS_TEXT ? "char" : known->type);
    struct value value;
    switch (known->filling) {
    case FILLS_VECTORS:
        filler->secret |= shaper_redacts(shaper, "iov_base");
        add_vectors(filler, filler->pointer,
                    term_kept(arena, parameter_named(filler->draft, "iovcnt")), filler->name);
        return;
    case FILLS_MESSAGE:
        filler->secret |= shaper_redacts(shaper, "iov_base") || shaper_redacts(shaper, "msg_iov");
        add_vectors(
            filler, word_at(filler, filler->pointer, offsetof(struct msghdr, msg_iov)),
            term_load(arena, term_plus(arena, filler->pointer, offsetof(struct msghdr, msg_iovlen)),
                      sizeof(int)),
            "msg_iov");
        return;
    case FILLS_TEXT:
        value = (struct value){.shape = shape_of_pointer(shaper, type),
                               .location = location_of_word(arena, filler->pointer)};
        wanted = filler->other ? both(filler, wanted, is_nonzero(filler, filler->other)) : wanted;
        break;
    case FILLS_LINE:
        value = output_of_buffer(shaper, NULL, word_at(filler, filler->pointer, 0), filler->result);
        break;
    case FILLS_VALUE:
    case FILLS_IF_ANY:
        value = (struct value){.shape = shape_of(shaper, type),
                               .location = location_in_memory(arena, filler->pointer)};
        if (known->filling == FILLS_IF_ANY)
            wanted = both(filler, wanted, is_nonzero(filler, filler->result));
        break;
    default:
        value = output_of_buffer(shaper, type, filler->pointer, count_of(filler, known->filling));
    }
    add(filler, filler->name, value, wanted);
}

static const struct libc_output *find_known(const struct prototype *libc, size_t parameter) {
    for (size_t i = 0; i < ARRAY_SIZE(LIBC_OUTPUTS); i++)
        if (text_equal(LIBC_OUTPUTS[i].pointer, libc->parameters[parameter].name) &&
            is_listed(LIBC_OUTPUTS[i].calls, libc->name, strlen(libc->name)))
            return &LIBC_OUTPUTS[i];
    return NULL;
}

bool libc_add_output(struct output_draft *draft, size_t parameter) {
    const struct prototype *libc = draft->libc, *given = draft->subject->prototype;
    // A --signature may give the parameters other names, but must not leave any out.
    if (parameter >= libc->parameter_count || given->parameter_count != libc->parameter_count ||
        draft->result_count != 1)
        return false;
    for (size_t i = 0; i < libc->parameter_count; i++)
        if (!location_word(draft->shaper->arena, &draft->passed->parameters[i], 1))
            return false;
    const struct libc_output *known = find_known(libc, parameter);
    struct arena *arena = draft->shaper->arena;
    const struct term *result =
        known ? term_of(arena, &draft->results->location, libc->results->type) : NULL;
    if (!result)
        return false;
    struct filler filler = {draft,
                            arena,
                            given->parameters[parameter].name ?: known->pointer,
                            .pointer = term_kept(arena, parameter_named(draft, known->pointer)),
                            .result = result,
                            .other_at_entry = parameter_named(draft, known->other)};
    filler.secret = shaper_redacts(draft->shaper, filler.name);
    if (filler.other_at_entry)
        filler.other = term_kept(arena, filler.other_at_entry);
    filler.succeeded = libc->results->type->kind == TYPE_POINTER
                           ? is_nonzero(&filler, result)
                           : is_below(&filler, result, term_constant(arena, 1ULL << 63));
    add_known(&filler, known);
    return true;
}
