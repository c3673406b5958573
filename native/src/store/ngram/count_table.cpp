#include "store/ngram/count_table.h"

#include "base/error.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace speculative {
namespace {

// A record with more followers is sorted and summarised.
constexpr size_t kMostScanned = 32;
// A slot has 32 bits for the position of a word.
constexpr uint64_t kMaxFileBytes = (uint64_t{16} << 30U) - 1;
// Small enough to be checked before it leaves the processor's cache.
constexpr size_t kWordsPerRead = size_t{64} << 10U;

template <typename T>
std::unique_ptr<T[]> uninitialised(size_t size) {
    std::unique_ptr<T[]> array(new T[size]);
    prefer_huge_pages(array.get(), size * sizeof(T));
    return array;
}

// A radix sort: std::sort would take longer than all the rest of loading.
void sort_by_token(Follower *items, size_t size, size_t n_vocab, std::vector<Follower> &spare) {
    const auto by_token = [](Follower a, Follower b) { return a.token < b.token; };
    if (std::is_sorted(items, items + size, by_token)) {
        return;
    }
    for (unsigned shift = 0; (n_vocab - 1) >> shift != 0; shift += 8) {
        const auto digit = [&](Follower item) {
            return static_cast<uint8_t>(static_cast<uint32_t>(item.token) >> shift);
        };
        std::array<uint32_t, 257> starts{};
        spare.assign(items, items + size);
        for (const Follower item : spare) {
            ++starts[digit(item) + 1];
        }
        std::partial_sum(starts.begin(), starts.end(), starts.begin());
        for (const Follower item : spare) {
            items[starts[digit(item)]++] = item;
        }
    }
}

} // namespace

// Checks each record as it arrives, so that a large file of another kind is refused at once.
class CountTable::Loader {
  public:
    Loader(CountTable &table, const Path &path, size_t n_vocab)
        : table_(table), path_(path), file_(path), n_vocab_(n_vocab), last_record_of_(n_vocab) {}

    void load() {
        require(file_.size() <= kMaxFileBytes, SPECULATIVE_ERROR_FILE, "the lookup cache ",
                utf8(path_), " has 16 GiB or more; make one from less text");
        table_.n_words_ = (file_.size() + sizeof(int32_t) - 1) / sizeof(int32_t);
        table_.words_ = uninitialised<int32_t>(table_.n_words_);
        while (at_ < table_.n_words_) {
            at_ += take_record();
        }
        make_index();
    }

  private:
    [[noreturn]] void damaged(const char *how) const {
        fail(SPECULATIVE_ERROR_FILE, utf8(path_),
             " is damaged or is not a lookup cache: the record at byte ", at_ * sizeof(int32_t),
             " ", how, "; restore the file, or move it away and make a new one");
    }

    [[noreturn]] void bad_token(Token token) const {
        if (token < 0) {
            damaged("has a negative token");
        }
        fail(SPECULATIVE_ERROR_FILE, utf8(path_), " has token ", token,
             " and this model's ids end at ", n_vocab_ - 1,
             ", so it is damaged, or is no lookup cache of this vocabulary; make one with this "
             "model");
    }

    void check_token(Token token) const {
        if (static_cast<size_t>(token) >= n_vocab_) {
            bad_token(token);
        }
    }

    void read_to(uint64_t end) {
        if (end <= n_read_) {
            return;
        }
        const size_t n_whole = file_.size() / sizeof(int32_t);
        if (end > n_whole) {
            damaged("is cut short");
        }
        const size_t n_words = std::min<uint64_t>(end + kWordsPerRead, n_whole) - n_read_;
        file_.read(&table_.words_[n_read_], n_words * sizeof(int32_t));
        n_read_ += n_words;
    }

    // Returns its length in words.
    size_t take_record() {
        read_to(at_ + kHeadWords);
        int32_t *head = &table_.words_[at_];
        check_token(head[0]);
        for (size_t i = 1; i < kMaxOrder; ++i) {
            if (head[i] != kNoToken) {
                check_token(head[i - 1]);
                check_token(head[i]);
            }
        }
        if (head[kMaxOrder] <= 0) {
            damaged("has no followers");
        }
        const size_t size = head[kMaxOrder];
        read_to(at_ + kHeadWords + 2 * uint64_t{size});
        auto *followers = reinterpret_cast<Follower *>(head + kHeadWords);
        check_followers({followers, size}, ++n_records_);
        if (size > kMostScanned) {
            const Followers scanned({followers, size}, nullptr);
            head[kMaxOrder] = -1 - static_cast<int32_t>(table_.summaries_.size());
            table_.summaries_.push_back(
                {scanned.total(), scanned.top(), static_cast<uint32_t>(size)});
            sort_by_token(followers, size, n_vocab_, spare_);
        }
        return kHeadWords + 2 * size;
    }

    void check_followers(std::span<const Follower> followers, uint32_t record) {
        for (const Follower follower : followers) {
            check_token(follower.token);
            if (follower.count == 0 || follower.count > kMaxCount) {
                damaged("has a count below 1");
            }
            if (last_record_of_[follower.token] == record) {
                damaged("lists a token twice");
            }
            last_record_of_[follower.token] = record;
        }
    }

    void make_index() {
        // 8 bytes for each record, which has at least 28.
        table_.n_slots_ = 2 * size_t{n_records_} + 1;
        table_.slots_ = uninitialised<uint32_t>(table_.n_slots_);
        std::fill_n(table_.slots_.get(), table_.n_slots_, 0);
        while (table_.offset_mask_ < std::min<size_t>(table_.n_words_, UINT32_MAX)) {
            table_.offset_mask_ = table_.offset_mask_ * 2 + 1;
        }
        // Slots are fetched well before they are filled.
        std::array<std::pair<size_t, uint64_t>, 64> pending{};
        for (size_t next = 0; next < table_.n_words_;) {
            size_t n_pending = 0;
            for (; n_pending < pending.size() && next < table_.n_words_; ++n_pending) {
                const uint64_t hash = hash_of(table_.ngram_at(next));
                prefetch(&table_.slots_[table_.home(hash)]);
                pending[n_pending] = {next, hash};
                next = table_.next_record(next);
            }
            for (size_t i = 0; i < n_pending; ++i) {
                at_ = pending[i].first;
                index_record(pending[i].second);
            }
        }
    }

    void index_record(uint64_t hash) {
        uint32_t &slot = table_.slots_[table_.slot_of(table_.ngram_at(at_), hash)];
        if (slot != 0) {
            damaged(
                "repeats an n-gram, as when files are joined without `speculative cache merge`");
        }
        slot =
            (static_cast<uint32_t>(hash) & ~table_.offset_mask_) | static_cast<uint32_t>(at_ + 1);
    }

    CountTable &table_;
    const Path &path_;
    InputFile file_;
    size_t n_vocab_;
    std::vector<uint32_t> last_record_of_; // for each token, where it last was a follower
    std::vector<Follower> spare_;
    size_t n_read_ = 0;
    size_t at_ = 0;
    uint32_t n_records_ = 0;
};

CountTable::CountTable(const Path &path, size_t n_vocab) {
    Loader(*this, path, n_vocab).load();
}

Ngram CountTable::ngram_at(size_t at) const {
    return {words_[at], words_[at + 1], words_[at + 2], words_[at + 3]};
}

CountTable::Followers CountTable::followers_at(size_t at) const {
    const int32_t size = words_[at + kMaxOrder];
    const auto *first = reinterpret_cast<const Follower *>(&words_[at + kHeadWords]);
    const Summary *summary = size < 0 ? &summaries_[-1 - size] : nullptr;
    return {{first, size < 0 ? summary->size : static_cast<uint32_t>(size)}, summary};
}

size_t CountTable::slot_of(const Ngram &ngram, uint64_t hash) const {
    size_t index = home(hash);
    for (uint32_t slot = slots_[index]; slot != 0; slot = slots_[index]) {
        if ((slot ^ static_cast<uint32_t>(hash)) <= offset_mask_ &&
            std::memcmp(&words_[(slot & offset_mask_) - 1], ngram.data(), sizeof(Ngram)) == 0) {
            break;
        }
        index = index + 1 == n_slots_ ? 0 : index + 1;
    }
    return index;
}

CountTable::Followers CountTable::find(const Ngram &ngram) const {
    const uint32_t slot = empty() ? 0 : slots_[slot_of(ngram, hash_of(ngram))];
    return slot == 0 ? Followers() : followers_at((slot & offset_mask_) - 1);
}

uint64_t CountTable::Followers::total() const {
    if (summary_ != nullptr) {
        return summary_->total;
    }
    return std::accumulate(all_.begin(), all_.end(), uint64_t{0},
                           [](uint64_t sum, Follower follower) { return sum + follower.count; });
}

Follower CountTable::Followers::best() const {
    if (summary_ != nullptr) {
        return summary_->top[0];
    }
    Follower best{kNoToken, 0};
    for (const Follower follower : all_) {
        best = follower.count >= best.count ? follower : best;
    }
    return best;
}

CountTable::Top CountTable::Followers::top() const {
    if (summary_ != nullptr) {
        return summary_->top;
    }
    Top top{};
    for (const Follower follower : all_) {
        if (follower.count >= top.back().count) {
            top.back() = follower;
            for (size_t i = top.size() - 1; i > 0 && top[i].count >= top[i - 1].count; --i) {
                std::swap(top[i], top[i - 1]);
            }
        }
    }
    return top;
}

uint32_t CountTable::Followers::count_of(Token token) const {
    const auto lower = [&](Follower follower) { return follower.token < token; };
    const auto same = [&](Follower follower) { return follower.token == token; };
    const auto found = summary_ != nullptr ? std::partition_point(all_.begin(), all_.end(), lower)
                                           : std::find_if(all_.begin(), all_.end(), same);
    return found != all_.end() && same(*found) ? found->count : 0;
}

} // namespace speculative
