#include "drafters/pairing.h"

#include "base/error.h"

namespace speculative {
namespace {

template <typename... Parts>
void require_fit(bool condition, const Parts &...parts) {
    require(condition, SPECULATIVE_ERROR_INCOMPATIBLE, parts...);
}

// The architectures whose graphs in src/models/ set t_layer_inp. llama.cpp cannot be asked, and
// aborts when a head reads the layers of any other.
constexpr std::string_view kRecordLayerInputs =
    " "
    "bailingmoe3 clover_moe deepseek4 deepseek41 flint gemma4 gpt-oss granite granite_swa "
    "granitehybrid granitemoe graniteswitch hunyuan-dense hunyuan_vl k2-horizon lfm2 lfm2moe "
    "lfm3 llama llama-embed maion-coder mimo2 minicpm minimax-01 minimax-m2 minimax-m3 "
    "mistral-large4 muse-glimmer muse-spark nanbeige nemotron_h nemotron_h_moe "
    "qwen3 qwen35 qwen35moe qwen3moe qwen3next qwen3tts qwen3vl qwen4exp ricursive "
    "sensenova_u1 zaya1 ";

bool records_layer_inputs(const std::string &architecture) {
    return kRecordLayerInputs.find(" " + architecture + " ") != std::string_view::npos;
}

std::string kind_of(const ModelFacts &draft) {
    if (draft.architecture == "eagle3" || draft.architecture == "dflash") {
        return "draft-" + draft.architecture;
    }
    return draft.has_mtp ? "draft-mtp" : "draft-simple";
}

// The four DFlash kinds share an architecture; upstream tells them apart once the model is loaded.
bool runs(const std::string &kind, const ModelFacts &draft) {
    const std::string natural = kind_of(draft);
    if (kind == "draft-simple") {
        return natural == kind || (natural == "draft-mtp" && draft.has_trunk);
    }
    if (kind == "draft-mtp" || kind == "draft-eagle3") {
        return natural == kind;
    }
    return natural == "draft-dflash";
}

void check_head(const std::string &kind, const ModelFacts &target, const ModelFacts &head) {
    const char *remedy = "; use the head that was trained for this model";
    const bool mtp = kind == "draft-mtp";
    const int64_t expected = mtp ? head.output_width : head.target_width;
    const int64_t actual = mtp ? target.output_width : target.width;
    require_fit(expected == actual, "the ", kind, " head is for a model of width ", expected,
                ", but the target's width is ", actual, remedy);
    require_fit(head.n_vocab == target.n_vocab, "the ", kind, " head has ", head.n_vocab,
                " tokens, but the target has ", target.n_vocab, remedy);
    require_fit(!mtp || head.architecture.rfind(target.architecture, 0) == 0,
                "the MTP head is for ", head.architecture, ", but the target is ",
                target.architecture, remedy);
    require_fit(mtp || records_layer_inputs(target.architecture), "llama.cpp cannot give a ", kind,
                " head the hidden states of a ", target.architecture,
                " model; use draft-simple or a kind with no draft model");
    require_fit(head.architecture != "dflash" || head.is_complete,
                "the DFlash head lacks tokenizer.ggml.mask_token_id or, for DSpark, "
                "dflash.block_size; convert it again");
    require_fit(mtp || !head.target_layers.empty(), "the ", kind,
                " head names no target_layers; convert it again");
    // EAGLE-3 may also read the output of the last layer.
    const int64_t n_readable = target.n_layers + (kind == "draft-eagle3" ? 1 : 0);
    for (const int32_t layer : head.target_layers) {
        require_fit(layer >= 0 && layer < n_readable, "the ", kind, " head reads layer ", layer,
                    ", but the target has ", target.n_layers, " layers", remedy);
    }
}

} // namespace

void pair_models(Config &config, const ModelFacts &target, const ModelFacts *draft) {
    config.resolve(config.uses("auto") && draft != nullptr ? kind_of(*draft) : "");
    const std::string kind = config.model_kind();
    if (kind.empty()) {
        if (draft != nullptr) {
            fail(SPECULATIVE_ERROR_ARGUMENT, "none of the kinds in use (", config.kind_names(),
                 ") takes a draft model; leave it out, add ", kind_of(*draft), " or choose auto");
        }
        return;
    }
    if (draft == nullptr) {
        require_fit(kind != "draft-mtp" || target.has_mtp,
                    "draft-mtp needs MTP layers, and the target has none; give an MTP head as "
                    "the draft model, or choose another kind");
        fail(SPECULATIVE_ERROR_INCOMPATIBLE, kind, " needs a draft ",
             kind == "draft-mtp" ? "context" : "model", "; give one, or choose another kind");
    }
    require_fit(runs(kind, *draft), kind, " cannot run this draft model",
                kind == "draft-mtp" ? ", which has no MTP layers" : "", "; choose ",
                kind_of(*draft), " or auto");
    if (kind != "draft-simple") {
        check_head(kind, target, *draft);
    }
}

} // namespace speculative
