#pragma once

#include "base/batch.h"
#include "base/request.h"

#include <llama.h>
#include <memory>

namespace speculative {

// One of llama.cpp's kinds, running in a common_speculative of its own. Only its source file
// includes llama.cpp's common/ headers, so a new llama.cpp changes that file alone.
class CommonSpeculative {
  public:
    struct Options {
        int32_t draft_n_min = 0;
        float draft_p_min = 0;
        bool is_probabilistic = false;
        int32_t ngram_simple_size_n = 0, ngram_simple_size_m = 0;
        int32_t ngram_map_k_size_n = 0, ngram_map_k_size_m = 0, ngram_map_k_min_hits = 0;
        int32_t ngram_map_k4v_size_n = 0, ngram_map_k4v_size_m = 0, ngram_map_k4v_min_hits = 0;
        int32_t ngram_mod_n_match = 0, ngram_mod_n_min = 0, ngram_mod_n_max = 0;
    };

    struct Setup {
        const char *kind;
        size_t n_sequences;
        llama_context *target = nullptr;
        llama_context *draft = nullptr;
        size_t n_max = 0; // of a model kind
        // It reads hidden states, and so takes accepts for drafts that it did not make.
        bool is_head = false;
    };

    CommonSpeculative(const Options &options, const Setup &setup);
    CommonSpeculative(const CommonSpeculative &) = delete;
    CommonSpeculative &operator=(const CommonSpeculative &) = delete;
    ~CommonSpeculative();

    size_t max_draft() const;

    void begin(SeqId seq, const Tokens &prompt);
    bool process(const Batch &batch);
    // Tokens to follow `last`, which is at `position`. Only lookup kinds read the request's
    // history. The result lives until the next call.
    const Tokens &draft(const DraftRequest &request, size_t position, Token last);
    std::span<const Candidate> odds(size_t index);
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
