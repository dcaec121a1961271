// Taking breakpoints out of copies of a file's code, here in this process's own memory.
#include "tests/unit/scratch.h"

#include <sys/mman.h>

#include "arch/arch.h"
#include "base/io.h"
#include "target/breakpoints.h"

enum {
    FILE_SIZE = 1 << 20,
    SPACING = 4096, // of the probes
    COUNT = FILE_SIZE / SPACING - 1,
    PADDING = 15,
    LOOKALIKE = SPACING / 2, // how far before each probe
};

struct fixture {
    uint8_t file_bytes[FILE_SIZE];
    uint64_t offsets[COUNT];
    int file;
    struct breakpoints *breakpoints;
    uint8_t *memory; // twice the file's size
    struct mapping mapping;
};

// Each probe is on a `ret` before padding. Before each lies an instruction whose last byte is that
// of a breakpoint, with the same padding after it.
static int make_file(void **state) {
    struct fixture *fixture = *state = NEW(struct fixture);
    unsigned seed = 1;
    for (size_t i = 0; i < FILE_SIZE; i++)
        fixture->file_bytes[i] = rand_r(&seed) >> 8;
    for (size_t i = 0; i < COUNT; i++) {
        uint8_t *probed = fixture->file_bytes + (fixture->offsets[i] = (i + 1) * SPACING);
        probed[0] = 0xc3;
        probed[-LOOKALIKE] = arch_breakpoint;
        memset(probed + 1, 0x90, PADDING);
        memset(probed + 1 - LOOKALIKE, 0x90, PADDING);
    }
    fixture->file = memfd_create("code", MFD_CLOEXEC);
    assert_null(
        io_write(fixture->file, "code", (struct slice){(char *)fixture->file_bytes, FILE_SIZE}));
    fixture->breakpoints = breakpoints_create(fixture->file, fixture->offsets, COUNT);
    fixture->memory = mem_zeroed(2, FILE_SIZE);
    fixture->mapping.executable = true;
    return 0;
}

static int remove_file(void **state) {
    struct fixture *fixture = *state;
    breakpoints_destroy(fixture->breakpoints);
    close(fixture->file);
    free(fixture->memory);
    free(fixture);
    return 0;
}

static struct stretch stretch_of(struct fixture *fixture, size_t start, size_t size) {
    uintptr_t address = (uintptr_t)fixture->memory + start;
    return (struct stretch){getpid(), &fixture->mapping, address, address + size};
}

// Copies that part of the file to the memory, with its breakpoints.
static void copy(struct fixture *fixture, size_t to, size_t from, size_t size) {
    memcpy(fixture->memory + to, fixture->file_bytes + from, size);
    for (size_t i = 0; i < COUNT; i++)
        if (fixture->offsets[i] - from < size)
            fixture->memory[to + fixture->offsets[i] - from] = arch_breakpoint;
}

static void a_copy_at_any_address_becomes_the_file_again(void **state) {
    struct fixture *fixture = *state;
    for (size_t to = 0; to < 40; to += 13) {
        copy(fixture, to, 0, FILE_SIZE);
        struct stretch all = stretch_of(fixture, 0, 2 * (size_t)FILE_SIZE);
        assert_null(breakpoints_restore_copies(fixture->breakpoints, &all));
        assert_memory_equal(fixture->memory + to, fixture->file_bytes, FILE_SIZE);
    }
}

static void a_clean_copy_is_left_alone(void **state) {
    struct fixture *fixture = *state;
    memcpy(fixture->memory, fixture->file_bytes, FILE_SIZE);
    for (size_t size = SPACING; size <= FILE_SIZE; size *= 4) {
        struct stretch part = stretch_of(fixture, 0, size);
        assert_null(breakpoints_restore_copies(fixture->breakpoints, &part));
        assert_memory_equal(fixture->memory, fixture->file_bytes, FILE_SIZE);
    }
}

static void a_short_copy_is_found_only_in_code(void **state) {
    struct fixture *fixture = *state;
    size_t from = fixture->offsets[7] - 40;
    struct stretch page = stretch_of(fixture, 0, SPACING);
    copy(fixture, 100, from, 80);
    fixture->mapping.executable = false;
    assert_null(breakpoints_restore_copies(fixture->breakpoints, &page));
    assert_int_equal(fixture->memory[140], arch_breakpoint);
    fixture->mapping.executable = true;
    assert_null(breakpoints_restore_copies(fixture->breakpoints, &page));
    assert_memory_equal(fixture->memory + 100, fixture->file_bytes + from, 80);
}

static void another_files_bytes_are_left_alone(void **state) {
    struct fixture *fixture = *state;
    memset(fixture->memory, arch_breakpoint, FILE_SIZE);
    copy(fixture, 0, 0, FILE_SIZE / 2 - 1);
    struct stretch all = stretch_of(fixture, 0, FILE_SIZE);
    assert_null(breakpoints_restore_at(fixture->breakpoints, &all, 0));
    assert_memory_equal(fixture->memory, fixture->file_bytes, FILE_SIZE / 2 - 1);
    for (size_t i = FILE_SIZE / 2; i < FILE_SIZE; i++)
        assert_int_equal(fixture->memory[i], arch_breakpoint);
}

#define FILE_TEST(test) cmocka_unit_test_setup_teardown(test, make_file, remove_file)

int main(void) {
    const struct CMUnitTest tests[] = {
        FILE_TEST(a_copy_at_any_address_becomes_the_file_again),
        FILE_TEST(a_clean_copy_is_left_alone),
        FILE_TEST(a_short_copy_is_found_only_in_code),
        FILE_TEST(another_files_bytes_are_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
