#include "store/corpus/corpora.h"

#include "base/error.h"
#include "base/truncation_guard.h"

#include <algorithm>
#include <mutex>

namespace speculative {

void Corpora::add(const std::string &id, ByteSpan index) {
    require(!id.empty() && id.size() <= kMaxIdBytes, SPECULATIVE_ERROR_ARGUMENT, "a corpus id has ",
            id.size(), " bytes; give 1 to ", kMaxIdBytes);
    Entry entry{id, guard_against_truncation(index), IndexFile(index, vocabulary_)};
    const std::unique_lock lock(mutex_);
    require(find(id) == entries_.end(), SPECULATIVE_ERROR_ARGUMENT, "there is already a corpus '",
            id, "'; remove it first, or choose another id");
    require(entries_.size() < kMaxCorpora, SPECULATIVE_ERROR_ARGUMENT, "at most ", kMaxCorpora,
            " corpora can be loaded; remove one, or build several into one index");
    entries_.push_back(std::move(entry));
    ++revision_;
}

void Corpora::remove(const std::string &id) {
    const std::unique_lock lock(mutex_);
    entries_.erase(known(id));
    ++revision_;
}

void Corpora::clear() {
    const std::unique_lock lock(mutex_);
    entries_.clear();
    ++revision_;
}

void Corpora::check(const CorpusChoice &choice) const {
    if (choice) {
        const std::shared_lock lock(mutex_);
        for (const std::string &id : *choice) {
            known(id);
        }
    }
}

std::vector<Corpora::Entry>::const_iterator Corpora::find(const std::string &id) const {
    return std::find_if(entries_.begin(), entries_.end(),
                        [&](const Entry &entry) { return entry.id == id; });
}

std::vector<Corpora::Entry>::const_iterator Corpora::known(const std::string &id) const {
    if (const auto entry = find(id); entry != entries_.end()) {
        return entry;
    }
    std::string ids;
    for (const Entry &entry : entries_) {
        ids += (ids.empty() ? "'" : ", '") + entry.id + "'";
    }
    fail(SPECULATIVE_ERROR_ARGUMENT, "there is no corpus '", id, "'; ",
         ids.empty() ? "none is loaded" : "choose from " + ids);
}

} // namespace speculative
