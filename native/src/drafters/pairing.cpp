#include "drafters/pairing.h"

#include "base/error.h"
#include "llama/private/differences.h"

namespace speculative {
namespace {

template <typename... Parts>
void require_fit(bool condition, const Parts &...parts) {
    require(condition, SPECULATIVE_ERROR_INCOMPATIBLE, parts...);
}

const Kind &kind_of(const ModelFacts &draft) {
    if (draft.architecture == "eagle3" || draft.architecture == "dflash") {
        return kind_for(draft.architecture == "eagle3" ? DraftModel::eagle3 : DraftModel::dflash);
    }
    return kind_for(draft.has_mtp ? DraftModel::mtp : DraftModel::small);
}

bool runs(const Kind &kind, const ModelFacts &draft) {
    return kind.model == kind_of(draft).model ||
           (kind.model == DraftModel::small && draft.has_mtp && draft.has_trunk);
}

void check_head(const Kind &checked, const ModelFacts &target, const ModelFacts &head) {
    const char *kind = checked.name;
    const char *remedy = "; use the head that was trained for this model";
    const bool mtp = checked.model == DraftModel::mtp;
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
    const int64_t n_readable = target.n_layers + (checked.model == DraftModel::eagle3 ? 1 : 0);
    for (const int32_t layer : head.target_layers) {
        require_fit(layer >= 0 && layer < n_readable, "the ", kind, " head reads layer ", layer,
                    ", but the target has ", target.n_layers, " layers", remedy);
    }
}

} // namespace

void pair_models(Config &config, const ModelFacts &target, const ModelFacts *draft) {
    config.resolve(config.has(&Kind::is_automatic) && draft != nullptr ? &kind_of(*draft)
                                                                       : nullptr);
    const Kind *kind = config.model_kind();
    if (kind == nullptr) {
        if (draft != nullptr) {
            fail(SPECULATIVE_ERROR_ARGUMENT, "none of the kinds in use (", config.kind_names(),
                 ") takes a draft model; leave it out, add ", kind_of(*draft).name,
                 " or choose auto");
        }
        return;
    }
    const bool mtp = kind->model == DraftModel::mtp;
    if (draft == nullptr) {
        require_fit(!mtp || target.has_mtp,
                    "draft-mtp needs MTP layers, and the target has none; give an MTP head as "
                    "the draft model, or choose another kind");
        fail(SPECULATIVE_ERROR_INCOMPATIBLE, kind->name, " needs a draft ",
             mtp ? "context" : "model", "; give one, or choose another kind");
    }
    require_fit(runs(*kind, *draft), kind->name, " cannot run this draft model",
                mtp ? ", which has no MTP layers" : "", "; choose ", kind_of(*draft).name,
                " or auto");
    if (kind->is_head()) {
        check_head(*kind, target, *draft);
    }
}

void pair_contexts(Config &config, const Context &target, const Context *draft) {
    if (draft == nullptr) {
        pair_models(config, ModelFacts::of_model(target.model()), nullptr);
        return;
    }
    ModelFacts facts = ModelFacts::of_model(draft->model());
    const bool mtp_context = facts.has_mtp && draft->takes_state();
    require_fit(mtp_context || !facts.has_mtp || config.model() != DraftModel::mtp,
                "draft-mtp needs a draft context made with LLAMA_CONTEXT_TYPE_MTP");
    facts.has_mtp = mtp_context;
    facts.has_trunk = !mtp_context;
    pair_models(config, ModelFacts::of_model(target.model()), &facts);
}

} // namespace speculative
