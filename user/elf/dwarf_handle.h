// Opens libdw on DWARF sections that are already in memory. libdw is never given a file: it would
// open whatever paths the DWARF names, and before 0.189 it can't read zstd.
#pragma once

#include <elfutils/libdw.h>

#include "base/buf.h"
#include "base/error.h"

// The sections that are ever read.
enum dwarf_section {
    DWARF_INFO,
    DWARF_TYPES,
    DWARF_ABBREV,
    DWARF_STR,
    DWARF_STR_OFFSETS,
    DWARF_ADDR,
    DWARF_LINE,
    DWARF_LINE_STR,
    DWARF_LOC,
    DWARF_LOCLISTS,
    DWARF_RANGES,
    DWARF_RNGLISTS,
    DWARF_FRAME,
    DWARF_SECTION_COUNT,
};

struct dwarf_sections {
    struct slice bytes[DWARF_SECTION_COUNT]; // empty for one that is absent
};

// The section whose name is `name` less `suffix`, such as DWARF_INFO for "info.dwo" and ".dwo".
// DWARF_SECTION_COUNT if there is none, or `name` is NULL.
enum dwarf_section dwarf_section_named(const char *name, const char *suffix);

// The bytes of the sections must outlive the handle. `owner` is the caller's to choose.
MUST_USE struct error *dwarf_handle_open(const struct dwarf_sections *sections, void *owner,
                                         Dwarf **dwarf);
void dwarf_handle_close(Dwarf *dwarf);
DEFINE_GUARD(Dwarf *, dwarf_handle_close)

// A copy of one of the sections' strings, which lives as long as the handle. The sections may be
// views of a file that is rebuilt while the names of its types are still in use.
const char *dwarf_handle_keep_string(Dwarf *dwarf, const char *text);

// What the handle was opened with.
void *dwarf_handle_owner(Dwarf *dwarf);
struct slice dwarf_handle_section(Dwarf *dwarf, enum dwarf_section section);
