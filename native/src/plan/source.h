#pragma once

#include "base/draft.h"
#include "base/request.h"
#include "plan/evidence.h"
#include "plan/planner.h"

#include <memory>

namespace speculative {

// Where a source stands after some text. Only that source knows what the numbers mean.
using Cursor = std::array<uint32_t, 4>;

// Something that can say which tokens may come next, for one sequence while its scope lasts.
class Source {
  public:
    virtual ~Source() = default;

    // The cursor after `text`, whose first `n_known` tokens are as in the last call. With
    // `n_known` of 0 it is a new text.
    virtual Cursor follow(TokenSpan text, size_t n_known) = 0;

    // The cursor after `text`, given the cursor before its last token, which is only a guess.
    virtual Cursor advance(const Cursor &cursor, TokenSpan text) const = 0;

    virtual void propose(const Cursor &cursor, TokenSpan text, Evidences &evidences) const = 0;

    virtual void open_request(const Request & /*request*/) {}
    // A request has generated the end of `text`, from `start` on.
    virtual void learn_output(TokenSpan /*text*/, size_t /*start*/) {}
    // The target has scored `draft`, whose root ends `text`, with a row of logits for each node.
    virtual void learn_logits(TokenSpan /*text*/, const Draft & /*draft*/, LogitRows /*logits*/) {}

    // For a source whose proposals take time. It works them out if that promises more than the
    // planner's best rate, and returns whether it did.
    virtual bool consult(const DraftRequest & /*request*/, Token /*root*/, Planner & /*planner*/) {
        return false;
    }
};

using Sources = std::vector<std::unique_ptr<Source>>;

} // namespace speculative
