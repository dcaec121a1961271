// The source language of a function or a type.
#pragma once

enum language {
    LANGUAGE_C, // and any other that follows the C calling convention
    LANGUAGE_CXX,
    LANGUAGE_RUST,
    LANGUAGE_GO,
};
