#include "drafters/chain.h"

#include "drafters/llama_cpp/head_drafter.h"
#include "drafters/llama_cpp/lookup_drafter.h"
#include "drafters/llama_cpp/small_model_drafter.h"
#include "drafters/ngram_cache/cache_drafter.h"
#include "drafters/ngram_cache/cache_recorder.h"
#include "drafters/planned/planned_drafter.h"
#include "llama/profiler.h"

#include <algorithm>
#include <utility>

namespace speculative {
namespace {

// Longest drafts where draft_n_max is not given.
constexpr int32_t kUpstreamModelDraft = 3;
constexpr int32_t kPlannedModelDraft = 15;
constexpr int32_t kPlannedDraft = 31;
constexpr int32_t kAnyDraft = 1024;
// Each snapshot is a whole recurrent state, so they are too large to keep one for every guess.
constexpr int32_t kLookupSnapshots = 7;
constexpr int32_t kTreeLeaves = 16;

size_t draft_n_max(const Config &config, int32_t fallback) {
    return config.integer_or("draft_n_max", fallback);
}

// Null if there is no model kind, or no room for a draft.
std::unique_ptr<ModelDrafter> make_costly(const Config &config, Contexts *contexts, size_t limit) {
    const std::string kind = config.model_kind();
    if (kind.empty()) {
        return nullptr;
    }
    Context &draft = *contexts->draft();
    // These two take a decode for each token of their longest draft, however few are wanted.
    const bool stepwise = kind == "draft-mtp" || kind == "draft-eagle3";
    const size_t wanted = draft_n_max(
        config, config.uses("auto") && !stepwise ? kPlannedModelDraft : kUpstreamModelDraft);
    const size_t n_max = std::min({wanted, limit, draft.n_verifiable() - 1});
    if (n_max == 0) {
        return nullptr;
    }
    for (size_t seq = 0; seq < draft.n_sequences(); ++seq) {
        draft.clear(static_cast<SeqId>(seq));
    }
    Rollback &rollback = *contexts->draft_rollback();
    if (kind == "draft-simple") {
        return std::make_unique<SmallModelDrafter>(config, n_max, contexts->target(), draft,
                                                   rollback);
    }
    return std::make_unique<HeadDrafter>(config, n_max, contexts->target(), draft, rollback);
}

// The end of a generation needs no logits, so guessing it gains nothing.
std::vector<bool> draftable_tokens(const llama_vocab *vocab) {
    std::vector<bool> draftable(llama_vocab_n_tokens(vocab));
    for (size_t token = 0; token < draftable.size(); ++token) {
        draftable[token] = !llama_vocab_is_eog(vocab, static_cast<Token>(token));
    }
    return draftable;
}

Expansion expansion_of(const Config &config) {
    const std::string name = config.text("tree_expansion");
    if (name == "chance") {
        return Expansion::chance;
    }
    return name == "frequency" ? Expansion::frequency : Expansion::recency;
}

size_t leaves_wanted(const Config &config, const Contexts *contexts) {
    // A head takes each row of a batch for the parent of the next.
    const std::string kind = config.model_kind();
    const bool can_branch = config.is_planned() && (kind.empty() || kind == "draft-simple");
    // Where the kernel leaves gaps, a tree would change the logits of the tokens after it.
    const KernelCoverage coverage = contexts != nullptr ? contexts->coverage() : KernelCoverage{};
    const bool has_gaps = coverage.kernel_ran() && coverage.has_gaps();
    return can_branch ? config.integer_or("tree_branches", has_gaps ? 1 : kTreeLeaves) : 1;
}

Caches::Options cache_setting(const Config &config, const DrafterEnvironment &environment) {
    return {static_cast<size_t>(llama_vocab_n_tokens(environment.vocab)),
            environment.n_sequences,
            config.text("lookup_cache_static"),
            config.text("lookup_cache_dynamic"),
            config.uses("ngram-cache"),
            config.has("lookup_cache_dynamic") && environment.contexts != nullptr};
}

} // namespace

DrafterEnvironment DrafterEnvironment::of(Contexts &contexts, ScopeStore &knowledge,
                                          std::shared_ptr<const Corpora> corpora) {
    const Context &target = contexts.target();
    return {target.vocab(),
            knowledge,
            std::move(corpora),
            target.n_sequences(),
            std::min(target.n_verifiable() - 1, contexts.target_rollback().bound()),
            contexts.tree_layout().max_leaves(),
            &contexts,
            nullptr};
}

DrafterChain::DrafterChain(Config config, const DrafterEnvironment &environment)
    : config_(std::move(config)), environment_(environment), kinds_(config_.kind_names()),
      limit_(std::min(draft_n_max(config_, kAnyDraft), environment.max_guesses)),
      max_leaves_(std::min(leaves_wanted(config_, environment.contexts), environment.max_leaves)) {
    const auto add = [&](std::unique_ptr<Drafter> drafter, const std::string &kind) {
        drafters_.push_back(std::move(drafter));
        names_.push_back(find_kind(kind).name);
    };
    Caches &caches = environment.knowledge.caches();
    const Caches::Options cached = cache_setting(config_, environment);
    if (cached.learns || cached.saves) {
        add(std::make_unique<CacheRecorder>(caches), "ngram-cache");
    }
    first_lookup_ = drafters_.size();
    for (const std::string &kind : config_.kinds(Family::lookup)) {
        add(nullptr, kind);
    }
    reset_lookups();
    if (config_.uses("ngram-cache")) {
        const size_t n_max = draft_n_max(config_, CacheDrafter::kDefaultDraft);
        add(std::make_unique<CacheDrafter>(caches, environment.n_sequences, n_max), "ngram-cache");
    }
    auto model = make_costly(config_, environment.contexts, limit_);
    costly_ = model.get();
    if (config_.is_planned()) {
        add(make_planned(config_.uses("auto") ? std::exchange(model, {}) : nullptr), "suffix");
    }
    if (model) {
        add(std::move(model), config_.model_kind());
    }
    // Last, so that a configuration which is refused leaves the caches as they were.
    caches.use(cached);
}

void DrafterChain::reset_lookups() {
    const auto kinds = config_.kinds(Family::lookup);
    for (size_t i = 0; i < kinds.size(); ++i) {
        drafters_[first_lookup_ + i] =
            std::make_unique<LookupDrafter>(config_, kinds[i], environment_.n_sequences);
    }
}

std::unique_ptr<Drafter> DrafterChain::make_planned(std::unique_ptr<ModelDrafter> costly) const {
    Contexts *contexts = environment_.contexts;
    Planner::Options planner{std::min(limit_, draft_n_max(config_, kPlannedDraft)), {}, false};
    CostProfile profile = contexts != nullptr ? contexts->profile() : *environment_.profile;
    if (contexts != nullptr) {
        const KernelCoverage &coverage = contexts->coverage();
        planner.attention = attention_shares(contexts->target(), coverage);
        // A mixture's costs bend the other way, as later rows find their experts already read.
        if (coverage.kernel_ran() && !coverage.left_products &&
            !ModelFacts::of_model(contexts->target().model()).has_experts) {
            profile = profile.smoothed(planner.max_guesses + 1);
        }
        planner.replays = contexts->target_rollback().type() == SPECULATIVE_ROLLBACK_WHOLE;
    }
    PlannedDrafter::Options setting{environment_.n_sequences,
                                    draftable_tokens(environment_.vocab),
                                    planner,
                                    expansion_of(config_),
                                    contexts != nullptr && config_.uses("auto"),
                                    static_cast<size_t>(config_.integer("history_tokens")),
                                    static_cast<size_t>(config_.integer("history_scopes")),
                                    environment_.corpora,
                                    config_.uses("auto") && (config_.has("lookup_cache_static") ||
                                                             config_.has("lookup_cache_dynamic"))};
    return std::make_unique<PlannedDrafter>(profile, std::move(setting), environment_.knowledge,
                                            std::move(costly));
}

size_t DrafterChain::max_draft() const {
    size_t longest = 0;
    for (const auto &drafter : drafters_) {
        longest = std::max(longest, drafter->max_draft());
    }
    return std::min(longest, limit_);
}

Drafter *DrafterChain::draft(const DraftRequest &request, Draft &draft) {
    Drafter *author = nullptr;
    const char *name = "suggestion";
    for (size_t i = 0; i < drafters_.size() && request.limit > 0 && draft.n_guesses() == 0; ++i) {
        author = drafters_[i].get();
        name = names_[i];
        author->draft(request, draft);
    }
    // A lookup can copy a hole in the history, and a draft model can have more tokens.
    const auto n_vocab = static_cast<size_t>(llama_vocab_n_tokens(environment_.vocab));
    for (int32_t node = 1; node <= draft.last(); ++node) {
        if (static_cast<size_t>(draft[node].token) >= n_vocab ||
            static_cast<size_t>(draft[node].depth) > request.limit) {
            draft.truncate(node - 1);
        }
    }
    draft.credit(name);
    return author;
}

uint32_t branch_sequences_wanted(const Config &config) {
    return leaves_wanted(config, nullptr) - 1;
}

uint32_t snapshots_wanted(const Config &config) {
    if (config.uses("none")) {
        return 0;
    }
    const bool model_alone = config.kind_names() == config.model_kind();
    return draft_n_max(config, model_alone ? kUpstreamModelDraft : kLookupSnapshots);
}

} // namespace speculative
