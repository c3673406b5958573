#pragma once

#include "drafters/config.h"
#include "drafters/drafter.h"

#include <llama.h>
#include <memory>

namespace speculative {

// One of upstream's kinds, running in a common_speculative of its own. Only its source file
// includes llama.cpp's common/ headers, so a new upstream changes that file alone.
class CommonSpeculative {
  public:
    struct Options {
        std::string kind;
        size_t n_sequences;
        llama_context *target = nullptr;
        llama_context *draft = nullptr;
        size_t n_max = 0; // of a model kind
        // Takes accepts for drafts that it did not make, as a kind that reads hidden states must.
        bool follows_others = false;
    };

    CommonSpeculative(const Config &config, const Options &setting);
    CommonSpeculative(const CommonSpeculative &) = delete;
    CommonSpeculative &operator=(const CommonSpeculative &) = delete;
    ~CommonSpeculative();

    size_t max_draft() const;

    void begin(SeqId seq, const Tokens &prompt);
    bool process(const Batch &batch);
    // Tokens to follow `last`, which is at `position`. Only lookup kinds read the request's
    // history. The result lives until the next call.
    const Tokens &draft(const DraftRequest &request, size_t position, Token last);
    Span<Candidate> odds(size_t index);
    void accept(SeqId seq, size_t n_accepted);

    std::vector<uint8_t> state(SeqId seq) const;
    void set_state(SeqId seq, const std::vector<uint8_t> &state);

  private:
    struct Upstream;

    std::unique_ptr<Upstream> upstream_;
    Tokens result_;
    std::vector<Candidate> odds_;
    bool lookup_ = true;
};

} // namespace speculative
