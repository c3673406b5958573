#include "engine/saved_state.h"

#include "base/error.h"
#include "drafters/llama_cpp/model_drafter.h"

namespace speculative {
namespace {

constexpr uint32_t kMagic = 0x54535053; // "SPST"
constexpr uint16_t kFormat = 1;
// llama.cpp's format is stored as its distance from the one that the first release had.
constexpr int kFirstLlamaFormat = 4;
constexpr auto kLlamaFormat = static_cast<int16_t>(LLAMA_STATE_SEQ_VERSION - kFirstLlamaFormat);

struct Header {
    uint32_t magic;
    uint16_t format;
    int16_t llama_format; // of the payload, or 0 without one
    uint64_t tokens;
    uint64_t draft_model;
    uint64_t payload;
};

Header describe(Engine &engine, SeqId seq, ByteSpan payload) {
    const Sequence &state = engine.stepper().sequence(seq);
    require(state.begun && state.phase != Phase::verified, SPECULATIVE_ERROR_CALL_ORDER,
            "sequence ", seq, " is not between steps; begin it, or accept its draft, first");
    const Context *draft = engine.contexts().draft();
    return {kMagic,
            kFormat,
            payload.empty() ? int16_t{0} : kLlamaFormat,
            fingerprint(bytes_of(state.tokens.data(), state.tokens.size())),
            draft == nullptr || payload.empty() ? 0 : llama_model_n_params(draft->model()),
            fingerprint(payload)};
}

} // namespace

Bytes save_state(Engine &engine, SeqId seq) {
    engine.stepper().sequence(seq);
    ModelDrafter *drafter = engine.stepper().chain().model();
    const Bytes payload = drafter != nullptr ? drafter->save(seq) : Bytes();
    Bytes state;
    append_bytes(state, describe(engine, seq, payload));
    append_span(state, payload);
    return state;
}

void load_state(Engine &engine, SeqId seq, ByteSpan state) {
    Header saved{};
    const bool recognised = take_bytes(state, saved) && saved.magic == kMagic;
    require(!recognised || saved.format == kFormat, SPECULATIVE_ERROR_VERSION,
            "the state has format ", saved.format, ", from a later release; upgrade this library");
    const Header expected = describe(engine, seq, state);
    require(recognised && saved.payload == expected.payload, SPECULATIVE_ERROR_ARGUMENT,
            "the state is damaged or is not from speculative_save_state; go on without it");
    require(saved.llama_format == expected.llama_format, SPECULATIVE_ERROR_VERSION,
            "the state is in llama.cpp's format ", kFirstLlamaFormat + saved.llama_format,
            ", and this llama.cpp reads ", LLAMA_STATE_SEQ_VERSION, "; go on without it");
    require(saved.tokens == expected.tokens, SPECULATIVE_ERROR_CALL_ORDER,
            "the state is of other tokens; restore the target and begin with its tokens first");
    ModelDrafter *drafter = engine.stepper().chain().model();
    require(state.empty() || (drafter != nullptr && saved.draft_model == expected.draft_model &&
                              drafter->load(seq, state)),
            SPECULATIVE_ERROR_INCOMPATIBLE,
            "the state is of another kind or draft model; go on without it");
}

} // namespace speculative
