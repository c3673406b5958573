#include "drafters/planned/prediction_source.h"

#include "drafters/planned/text_matches.h"

namespace speculative {
namespace {

constexpr EvidenceKind kLongest{"prediction", "prediction"};
constexpr EvidenceKind kShorter{"prediction_shorter", "prediction"};
constexpr EvidenceKind kCopy{"prediction_copy", "prediction"};

// The caller's word counts as much as having seen so many tokens copied.
constexpr uint8_t kTrust = 32;

} // namespace

void PredictionSource::open_request(const Request &request) {
    n_followed_ = 0;
    prediction_.clear();
    index_.clear();
    if (!request.prediction.empty()) {
        prediction_.push_back(kNoToken);
        prediction_.insert(prediction_.end(), request.prediction.begin(), request.prediction.end());
    }
    for (const Token token : prediction_) {
        index_.append(token);
    }
}

Cursor PredictionSource::follow(TokenSpan text, size_t n_known) {
    if (n_followed_ == 0 || n_known < n_followed_) {
        end_ = Copy{1, kTrust, kTrust, 0}.with(index_.advance({}, kNoToken));
        n_followed_ = text.size() - 1;
    }
    while (n_followed_ < text.size()) {
        end_ = advance(end_, text.first(++n_followed_));
    }
    return end_;
}

Cursor PredictionSource::advance(const Cursor &cursor, TokenSpan text) const {
    if (prediction_.empty()) {
        return {};
    }
    const auto match = index_.advance({cursor[0], cursor[1]}, text.back(), kMaxHops);
    return Copy::of(cursor).after(text.back(), prediction_, index_, match).with(match);
}

void PredictionSource::propose(const Cursor &cursor, TokenSpan /*text*/,
                               Evidences &evidences) const {
    // The prediction may be about something else, so a token or two in common say little.
    if (cursor[1] > 2) {
        propose_matches(index_, {cursor[0], cursor[1]}, kLongest, kShorter, Expansion::chance,
                        evidences);
    }
    Copy::of(cursor).propose(prediction_, kCopy, evidences);
}

} // namespace speculative
