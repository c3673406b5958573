#include "drafters/ngram_cache/cache_drafter.h"

#include "store/ngram/summed_followers.h"

#include <optional>
#include <utility>

namespace speculative {
namespace {

// What a follower needs to be drafted. No share is below half, so at most two can have it.
struct Threshold {
    uint64_t min_total;
    uint64_t min_percent;

    bool is_met(uint64_t count, uint64_t total) const {
        return total >= min_total && 100 * count >= min_percent * total;
    }
};

// llama.cpp's, for n-grams of 1 to 4 tokens.
constexpr Threshold kLax[] = {{2, 66}, {2, 50}, {1, 50}, {1, 50}};
constexpr Threshold kStrict[] = {{4, 75}, {3, 66}, {2, 66}, {2, 66}};

// Finds one token of a draft after another. Most come from the sequence's own text, so the large
// tables are only looked at when they have a say.
class Guesser {
  public:
    Guesser(const Caches &caches, const LearnedCounts &learned, const CountTrie &own,
            CountTrie::Place place, const Tail &tail)
        : caches_(caches), learned_(learned), own_(own), own_place_(place), tail_(tail) {}

    // kNoToken if no follower is clear enough.
    Token guess() {
        Token token = from_own_text();
        if (token == kNoToken) {
            token = from_earlier_texts();
        }
        return token == kNoToken ? from_static_file() : token;
    }

    void advance(Token token) {
        own_place_ = own_.advance(own_place_, token);
        tail_.push(token);
        static_.reset();
    }

  private:
    Token from_own_text() {
        for (auto place = own_place_; place.order > 0; place = own_.shorter(place)) {
            const Token token = favourite(own_.followers(place), kLax[place.order - 1]);
            if (token != kNoToken) {
                return token;
            }
        }
        return kNoToken;
    }

    Token from_earlier_texts() {
        const CountTable &file = caches_.dynamic_counts();
        for (uint32_t order = tail_.size(); order > 0; --order) {
            const Ngram ngram = tail_.ngram(order);
            const auto stored = file.empty() ? CountTable::Followers() : file.find(ngram);
            const Threshold &bar = kStrict[order - 1];
            const Token token = stored.all().empty()
                                    ? favourite(learned_.find_clear(ngram), bar)
                                    : favourite(SummedFollowers(stored, learned_.find(ngram)), bar);
            if (token != kNoToken) {
                return token;
            }
        }
        return kNoToken;
    }

    Token from_static_file() {
        const Follower best = static_followers().best();
        return kLax[kStaticOrder - 1].is_met(best.count, static_followers().total()) ? best.token
                                                                                     : kNoToken;
    }

    // The follower whose count, weighted by the static file's, is highest, if it meets the bar.
    template <typename Followers>
    Token favourite(const Followers &followers, const Threshold &bar) {
        const uint64_t total = followers.total();
        if (!bar.is_met(followers.best_count(), total)) {
            return kNoToken;
        }
        Follower best = followers.best();
        if (best.count < total && !static_followers().all().empty()) {
            best = reweigh(followers, best, total);
        }
        return bar.is_met(best.count, total) ? best.token : kNoToken;
    }

    template <typename Followers>
    Follower reweigh(const Followers &followers, Follower best, uint64_t total) {
        const CountTable::Followers &fixed = static_followers();
        // llama.cpp's products overflow an int32; ours could overflow an int64.
        const auto weight = [](uint32_t count) { return count == 0 ? 1.0 : 100.0 * count; };
        const double most_weight = weight(fixed.best().count);
        double best_score = best.count * weight(fixed.count_of(best.token));
        if (static_cast<double>(total - best.count) * most_weight <= best_score) {
            return best;
        }
        followers.for_each([&](Follower other) {
            if (other.token != best.token && other.count * most_weight > best_score) {
                const double score = other.count * weight(fixed.count_of(other.token));
                best = score > best_score ? other : best;
                best_score = std::max(score, best_score);
            }
        });
        return best;
    }

    const CountTable::Followers &static_followers() {
        if (!static_) {
            static_ = tail_.size() < kStaticOrder
                          ? CountTable::Followers()
                          : caches_.static_counts().find(tail_.ngram(kStaticOrder));
        }
        return *static_;
    }

    const Caches &caches_;
    const LearnedCounts &learned_;
    const CountTrie &own_;
    CountTrie::Place own_place_;
    Tail tail_;
    std::optional<CountTable::Followers> static_;
};

} // namespace

void CacheDrafter::PerSequence::clear() {
    counts.clear();
    end = {};
    n_counted = 0;
}

void CacheDrafter::PerSequence::follow(TokenSpan history, Token new_root) {
    // A host may draft again without having decoded the last root, or decode another token.
    if (n_counted > 0 && (n_counted > history.size() ? new_root : history[n_counted - 1]) != root) {
        clear();
    }
    if (n_counted <= history.size()) {
        end = counts.count(end, history.subspan(n_counted));
        end = counts.count(end, {&new_root, 1});
        n_counted = history.size() + 1;
        root = new_root;
    }
}

void CacheDrafter::restart(SeqId seq, const Tokens & /*history*/, size_t n_kept) {
    if (n_kept < sequences_[seq].n_counted) {
        sequences_[seq].clear();
    }
}

void CacheDrafter::draft(const DraftRequest &request, Draft &draft) {
    PerSequence &sequence = sequences_[request.seq];
    const LearnedCounts &learned = *sequence.learned;
    Tail tail(request.history);
    tail.push(draft[0].token);
    // These arrive while the new tokens are counted.
    for (uint32_t order = tail.size(); order > 0; --order) {
        learned.expect(tail.ngram(order));
    }
    sequence.follow(request.history, draft[0].token);
    if (sequence.n_counted < kStaticOrder) {
        return;
    }
    Guesser guesser(caches_, learned, sequence.counts, sequence.end, tail);
    for (size_t n_left = std::min(max_draft_, request.limit); n_left > 0; --n_left) {
        const Token token = guesser.guess();
        if (token == kNoToken) {
            break;
        }
        draft.add(draft.last(), token);
        guesser.advance(token);
    }
}

} // namespace speculative
