#include "drafters/planned/cache_source.h"

namespace speculative {
namespace {

constexpr EvidenceKind kCache{"cache", "cache"};

// From the longest n-gram that the file has. A static one may be a merge of dynamic ones.
void propose_from(const CountTable &table, const Tail &tail, Evidences &evidences) {
    for (uint32_t order = table.empty() ? 0 : tail.size(); order > 0; --order) {
        const CountTable::Followers followers = table.find(tail.ngram(order));
        if (followers.all().empty()) {
            continue;
        }
        const uint64_t total = followers.total();
        const uint64_t scale = total / UINT32_MAX + 1;
        for (const Follower follower : followers.top()) {
            if (follower.count >= scale) {
                evidences.push_back(
                    {follower.token, &kCache,
                     match_features(order, follower.count / scale, total / scale, false)});
            }
        }
        return;
    }
}

} // namespace

void CacheSource::propose(const Cursor & /*cursor*/, TokenSpan text, Evidences &evidences) const {
    const Tail tail(text);
    propose_from(caches_.dynamic_counts(), tail, evidences);
    propose_from(caches_.static_counts(), tail, evidences);
}

} // namespace speculative
