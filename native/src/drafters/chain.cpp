#include "drafters/chain.h"

#include "drafters/ngram_cache/cache_recorder.h"
#include "llama/contexts.h"

namespace speculative {
namespace {

constexpr int32_t kAnyDraft = 1024;

// Where the kernel leaves gaps, a tree would change the logits of the tokens after it.
bool trees_are_exact(const Contexts *contexts) {
    return contexts == nullptr || !contexts->coverage().kernel_ran() ||
           !contexts->coverage().has_gaps();
}

} // namespace

DrafterChain::DrafterChain(Config config, DrafterEnvironment environment)
    : config_(std::move(config)), kinds_(config_.kind_names()),
      n_vocab_(llama_vocab_n_tokens(environment.vocab)),
      limit_(std::min<size_t>(config_.options().draft_n_max.value_or(kAnyDraft),
                              environment.max_guesses)),
      max_leaves_(std::min<size_t>(config_.n_leaves(trees_are_exact(environment.contexts)),
                                   environment.max_leaves)) {
    environment.max_guesses = limit_;
    const Options &options = config_.options();
    const Caches::Options cached{.n_vocab = n_vocab_,
                                 .n_sequences = environment.n_sequences,
                                 .static_path = options.lookup_cache_static,
                                 .dynamic_path = options.lookup_cache_dynamic,
                                 .learns = config_.has(&Kind::learns_counts),
                                 .saves = !options.lookup_cache_dynamic.empty() &&
                                          environment.contexts != nullptr};
    if (cached.learns || cached.saves) {
        links_.push_back({std::make_unique<CacheRecorder>(*environment.caches), ""});
    }
    for (const Kind *kind : config_.kinds()) {
        const bool is_source = config_.has(&Kind::is_automatic) && kind == config_.model_kind();
        if (auto drafter = kind->make == nullptr || is_source
                               ? nullptr
                               : kind->make(config_, *kind, environment)) {
            model_ = model_ != nullptr ? model_ : drafter->model();
            links_.push_back({std::move(drafter), kind->name});
        }
    }
    // Last, so that a configuration which is refused leaves the caches as they were.
    environment.caches->use(cached);
}

size_t DrafterChain::max_draft() const {
    size_t longest = 0;
    for_each([&](const Drafter &drafter) { longest = std::max(longest, drafter.max_draft()); });
    return std::min(longest, limit_);
}

Drafter *DrafterChain::draft(const DraftRequest &request, Draft &draft) {
    Drafter *author = nullptr;
    const char *name = "suggestion";
    for (size_t i = 0; i < links_.size() && request.limit > 0 && draft.n_guesses() == 0; ++i) {
        author = links_[i].drafter.get();
        name = links_[i].name;
        author->draft(request, draft);
    }
    // A lookup can copy a hole in the history, and a draft model can have more tokens.
    for (int32_t node = 1; node <= draft.last(); ++node) {
        if (static_cast<size_t>(draft[node].token) >= n_vocab_ ||
            static_cast<size_t>(draft[node].depth) > request.limit) {
            draft.truncate(node - 1);
        }
    }
    draft.credit(name);
    return author;
}

} // namespace speculative
