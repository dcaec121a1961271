// Everything that depends on the CPU. Other folders include only this header. The headers beside it
// declare what an architecture must supply, and x86_64/ supplies it.
#pragma once

#include "arch/abi.h"
#include "arch/instruction.h"
#include "arch/libc.h"
#include "arch/loader.h"
#include "arch/moves.h"
#include "arch/patterns.h"
#include "arch/process.h"
#include "arch/registers.h"
#include "arch/replay.h"
#include "arch/shadow_stack.h"
#include "arch/usdt.h"
