#pragma once

#include "base/bytes.h"
#include "engine/engine.h"

namespace speculative {

// What a sequence's drafters know beyond its tokens, with checks that tie it to those tokens and
// to the draft model. docs/c-abi.md has the format.
Bytes save_state(Engine &engine, SeqId seq);
void load_state(Engine &engine, SeqId seq, ByteSpan state);

} // namespace speculative
