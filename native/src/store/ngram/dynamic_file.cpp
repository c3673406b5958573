#include "store/ngram/dynamic_file.h"

#include "store/ngram/summed_followers.h"

namespace speculative {
namespace {

constexpr size_t kWordsPerWrite = size_t{64} << 10U;

void write_sum(const CountTable &stored, const CountTrie &fresh, Replacement &file) {
    std::vector<int32_t> words;
    const auto write_words = [&] {
        if (!words.empty()) {
            file.write(words.data(), words.size() * sizeof(int32_t));
        }
        words.clear();
    };
    const auto add_record = [&](const Ngram &ngram, const SummedFollowers &followers) {
        words.insert(words.end(), ngram.begin(), ngram.end());
        const size_t size_at = words.size();
        words.push_back(0);
        followers.for_each([&](Follower follower) {
            words.push_back(follower.token);
            words.push_back(static_cast<int32_t>(follower.count));
            ++words[size_at];
        });
        if (words.size() >= kWordsPerWrite) {
            write_words();
        }
    };
    stored.for_each([&](const Ngram &ngram, CountTable::Followers followers) {
        add_record(ngram, {followers, fresh.find(ngram)});
    });
    fresh.for_each([&](const Ngram &ngram, CountTrie::Followers followers) {
        if (stored.find(ngram).all().empty()) {
            add_record(ngram, {{}, followers});
        }
    });
    write_words();
}

} // namespace

void DynamicFile::add(const Tail &context, TokenSpan tokens) {
    unsaved_.push_back({context, Tokens(tokens.begin(), tokens.end())});
}

void DynamicFile::save() {
    if (unsaved_.empty() && may_exist(path_)) {
        return;
    }
    CountTrie fresh;
    for (const auto &[context, tokens] : unsaved_) {
        fresh.count(fresh.enter(context.last(context.size())), tokens);
    }
    check_replaceable(path_);
    const FileLock lock(path_);
    const CountTable stored = may_exist(path_) ? CountTable(path_, n_vocab_) : CountTable();
    Replacement replacement(path_);
    write_sum(stored, fresh, replacement);
    replacement.commit();
    unsaved_.clear();
    sync_folder_of(path_);
}

} // namespace speculative
