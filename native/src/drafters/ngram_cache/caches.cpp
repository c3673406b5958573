#include "drafters/ngram_cache/caches.h"

#include "base/error.h"

#include <exception>

namespace speculative {
namespace {

bool is_same_file(const Path &a, const Path &b) {
    std::error_code ignored;
    return a == b || std::filesystem::equivalent(a, b, ignored);
}

} // namespace

Caches::Shared Caches::load(const std::string &name, const Shared &kept, size_t n_vocab,
                            bool optional) {
    if (name.empty()) {
        return nullptr;
    }
    if (kept && kept->name == name) {
        return kept;
    }
    const Path path = real_path(name);
    const bool missing = optional && !may_exist(path);
    return std::make_shared<Loaded>(
        Loaded{name, path, missing ? CountTable() : CountTable(path, n_vocab)});
}

void Caches::use(const Options &setting) {
    const Shared fixed = load(setting.static_path, kept_.static_file, setting.n_vocab, false);
    const Shared dynamic = load(setting.dynamic_path, kept_.dynamic_file, setting.n_vocab, true);
    sequences_.resize(setting.n_sequences);
    DynamicFile *saved_to = nullptr;
    if (dynamic && setting.saves) {
        require(!fixed || !is_same_file(fixed->path, dynamic->path), SPECULATIVE_ERROR_ARGUMENT,
                "lookup_cache_static and lookup_cache_dynamic are both ", setting.static_path,
                "; a static file is never written, so give two files");
        if (dynamic != kept_.dynamic_file) {
            check_replaceable(dynamic->path);
        }
        saved_to = &files_.try_emplace(dynamic->path, dynamic->path, setting.n_vocab).first->second;
    }
    saved_to_ = saved_to;
    learns_ = setting.learns;
    used_ = {fixed, dynamic};
    kept_ = {fixed ? fixed : kept_.static_file, dynamic ? dynamic : kept_.dynamic_file};
    unwatch_all();
}

void Caches::note(SeqId seq, TokenSpan text) {
    leave_inherited_text();
    PerSequence &sequence = sequences_[seq];
    const SharedScope scope = sequence.scope.lock();
    const size_t n_old = sequence.watched && scope && scope->name()
                             ? common_prefix(sequence.noted, text)
                             : text.size();
    if (n_old == text.size()) {
        return;
    }
    const Tail context(text.first(n_old));
    const TokenSpan fresh = text.subspan(n_old);
    sequence.noted.resize(n_old);
    sequence.noted.insert(sequence.noted.end(), fresh.begin(), fresh.end());
    if (saved_to_ != nullptr && sequence.may_be_saved) {
        saved_to_->add(scope->name().value_or(""), context, fresh);
    }
    if (learns_) {
        scope->get<LearnedCounts>().add(context, fresh);
    }
}

void Caches::save() {
    leave_inherited_text();
    std::exception_ptr first_failure;
    for (auto entry = files_.begin(); entry != files_.end();) {
        try {
            entry->second.save();
        } catch (...) {
            first_failure = first_failure ? first_failure : std::current_exception();
        }
        const bool needed = &entry->second == saved_to_ || entry->second.has_unsaved();
        entry = needed ? std::next(entry) : files_.erase(entry);
    }
    if (first_failure) {
        std::rethrow_exception(first_failure);
    }
}

void Caches::unwatch_all() {
    for (PerSequence &sequence : sequences_) {
        sequence.watched = false;
    }
}

void Caches::drop_unsaved(const Scope &scope) {
    for (auto &entry : files_) {
        entry.second.drop_unsaved(scope);
    }
}

// After a fork, what had been seen before it is the parent's to save.
void Caches::leave_inherited_text() {
    if (process_ != process_id()) {
        process_ = process_id();
        drop_unsaved(std::nullopt);
        unwatch_all();
    }
}

} // namespace speculative
