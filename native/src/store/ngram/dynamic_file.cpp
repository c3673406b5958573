#include "store/ngram/dynamic_file.h"

#include "base/error.h"
#include "store/ngram/record_writer.h"
#include "store/ngram/summed_followers.h"

namespace speculative {
namespace {

void write_sum(const CountTable &stored, const CountTrie &fresh, Replacement &file) {
    RecordWriter writer(file);
    const auto add_record = [&](const Ngram &ngram, const SummedFollowers &followers) {
        followers.for_each([&](Follower follower) { writer.add(ngram, follower); });
    };
    stored.for_each([&](const Ngram &ngram, CountTable::Followers followers) {
        add_record(ngram, {followers, fresh.find(ngram)});
    });
    fresh.for_each([&](const Ngram &ngram, CountTrie::Followers followers) {
        if (stored.find(ngram).all().empty()) {
            add_record(ngram, {{}, followers});
        }
    });
    writer.flush();
}

} // namespace

void DynamicFile::add(const std::string &scope, const Tail &context, TokenSpan tokens) {
    unsaved_.push_back({scope, context, Tokens(tokens.begin(), tokens.end())});
    constexpr size_t kMostUnsaved = size_t{1} << 20U;
    n_added_ += tokens.size() + sizeof(Passage) / sizeof(Token);
    if (n_added_ >= kMostUnsaved) {
        try {
            save();
        } catch (const Error &) { // the host hears of the cause at its next flush
            unsaved_.erase(unsaved_.begin(), unsaved_.end() - std::ssize(unsaved_) / 2);
            n_added_ = kMostUnsaved / 2;
        }
    }
}

void DynamicFile::drop_unsaved(const Scope &scope) {
    std::erase_if(unsaved_,
                  [&](const Passage &passage) { return !scope || passage.scope == *scope; });
}

void DynamicFile::save() {
    if (unsaved_.empty() && may_exist(path_)) {
        return;
    }
    CountTrie fresh;
    for (const auto &[scope, context, tokens] : unsaved_) {
        fresh.count(fresh.enter(context.last(context.size())), tokens);
    }
    // The n-grams give away much of the text.
    Replacement replacement(path_, /*is_private=*/true);
    const CountTable stored = may_exist(path_) ? CountTable(path_, n_vocab_) : CountTable();
    write_sum(stored, fresh, replacement);
    replacement.commit();
    unsaved_.clear();
    n_added_ = 0;
    sync_folder_of(path_);
}

} // namespace speculative
