#pragma once

#include "base/scope_state.h"
#include "store/ngram/count_table.h"
#include "store/ngram/dynamic_file.h"
#include "store/ngram/learned_counts.h"

#include <map>

namespace speculative {

// The cache files, and the counting of what sequences see. They outlast any one choice of kinds.
class Caches {
  public:
    struct Options {
        size_t n_vocab = 0;
        size_t n_sequences = 0;
        std::string static_path; // UTF-8, or empty for no file
        std::string dynamic_path;
        bool learns = false; // keep each scope's LearnedCounts, to draft from
        bool saves = false;  // add them to the dynamic file
    };

    // Reads neither file again if it is the last that had that role. If it throws, nothing has
    // changed. What sequences hold by now is no longer noted, unless they go on with it.
    void use(const Options &setting);

    // The files as they were read; empty where none is in use.
    const CountTable &static_counts() const { return table_of(used_.static_file); }
    const CountTable &dynamic_counts() const { return table_of(used_.dynamic_file); }

    void enter_scope(SeqId seq, const SharedScope &scope) {
        if (sequences_[seq].scope.lock() != scope) {
            sequences_[seq] = {.scope = scope};
        }
    }
    void allow_saving(SeqId seq, bool is_allowed) { sequences_[seq].may_be_saved = is_allowed; }
    // Whether a sequence's text may be noted.
    void watch(SeqId seq, bool is_watched) { sequences_[seq].watched = is_watched; }

    // Counts a sequence's text, except the start that it shares with the one last noted there.
    void note(SeqId seq, TokenSpan text);

    // What follows the first `n_tokens` is being generated, so it is new even if it is the same.
    void generating(SeqId seq, size_t n_tokens) {
        if (Tokens &noted = sequences_[seq].noted; n_tokens < noted.size()) {
            noted.resize(n_tokens);
        }
    }

    bool has_files_to_save() const { return !files_.empty(); }
    // Saves what has been noted to each dynamic file, and then throws the first failure.
    void save();

    // Of every scope, if none is named. The files stay as they are.
    void drop_unsaved(const Scope &scope);

  private:
    struct Loaded {
        std::string name; // as it was given, perhaps in another working directory
        Path path;
        CountTable table;
    };
    using Shared = std::shared_ptr<const Loaded>;

    struct Pair {
        Shared static_file;
        Shared dynamic_file;
    };

    struct PerSequence {
        std::weak_ptr<ScopeState> scope;
        Tokens noted{};
        bool watched = false;
        bool may_be_saved = false;
    };

    static Shared load(const std::string &name, const Shared &kept, size_t n_vocab, bool optional);
    const CountTable &table_of(const Shared &file) const { return file ? file->table : no_counts_; }
    void unwatch_all();

    void leave_inherited_text();

    std::vector<PerSequence> sequences_;
    Pair used_;
    Pair kept_; // the last file of each role, in use or not
    CountTable no_counts_;
    bool learns_ = false;

    std::map<Path, DynamicFile> files_; // the one in use, and earlier ones until they are saved
    DynamicFile *saved_to_ = nullptr;
    int process_ = process_id();
};

} // namespace speculative
