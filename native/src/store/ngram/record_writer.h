#pragma once

#include "base/files.h"
#include "store/ngram/ngram.h"

namespace speculative {

// Writes the records of one of llama.cpp's cache files, as count_table.h describes them.
class RecordWriter {
  public:
    explicit RecordWriter(Replacement &file) : file_(file) {}

    // The followers of one n-gram come together.
    void add(const Ngram &ngram, Follower follower) {
        if (words_.empty() || ngram != ngram_) {
            constexpr size_t kWordsPerWrite = size_t{64} << 10U;
            if (words_.size() >= kWordsPerWrite) {
                flush();
            }
            ngram_ = ngram;
            words_.insert(words_.end(), ngram.begin(), ngram.end());
            size_at_ = words_.size();
            words_.push_back(0);
        }
        words_.push_back(follower.token);
        words_.push_back(static_cast<int32_t>(follower.count));
        ++words_[size_at_];
    }

    // Ends the last record.
    void flush() {
        file_.write(words_.data(), words_.size() * sizeof(int32_t));
        words_.clear();
    }

  private:
    Replacement &file_;
    std::vector<int32_t> words_;
    Ngram ngram_{};
    size_t size_at_ = 0;
};

} // namespace speculative
