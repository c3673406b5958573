#pragma once

#include "base/files.h"
#include "base/request.h"
#include "store/ngram/ngram.h"

namespace speculative {

// A cache file that this process and others add to, and the text that we have yet to add.
class DynamicFile {
  public:
    DynamicFile(Path path, size_t n_vocab) : path_(std::move(path)), n_vocab_(n_vocab) {}

    // `tokens` came after `context`, which has been counted already. Once a million tokens wait,
    // they are saved; if that fails, the older half is dropped.
    void add(const std::string &scope, const Tail &context, TokenSpan tokens);
    // Of every scope, if none is named.
    void drop_unsaved(const Scope &scope);
    bool has_unsaved() const { return !unsaved_.empty(); }

    // Adds that text to whatever the file holds by now, or makes the file. If that throws, the
    // file is as it was and the text waits for the next save.
    void save();

  private:
    struct Passage {
        std::string scope;
        Tail context;
        Tokens tokens;
    };

    Path path_;
    size_t n_vocab_;
    std::vector<Passage> unsaved_;
    size_t n_added_ = 0; // since the last save
};

} // namespace speculative
