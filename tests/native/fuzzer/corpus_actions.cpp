// Corpora that come and go while handles draft from them.

#include "../check.h"
#include "host.h"

#include <fstream>
#include <iterator>
#include <utility>

namespace {

const char *some_id(Host &host) {
    return host.dice.pick({"a", "b", "c"});
}

} // namespace

void replace_corpora(Host &host) {
    speculative_corpora_free(std::exchange(host.corpora, nullptr));
    host.indexes.clear();
    const llama_vocab *vocab = llama_model_get_vocab(host.models.load(host.target_name));
    uint64_t fingerprint = 0;
    CALL(host, true, speculative_vocab_fingerprint, host.pointer(vocab),
         host.pointer(&fingerprint));
    CALL(host, true, speculative_corpora_init, host.pointer(vocab), host.pointer(&host.corpora));
}

ACTION(free_the_corpora_before_the_handle, 1) {
    if (host.dice.one_in(4)) {
        replace_corpora(host);
    }
}

ACTION(add_a_corpus, 2) {
    std::ifstream file("corpus.index", std::ios::binary);
    std::vector<uint8_t> index(std::istreambuf_iterator<char>(file), {});
    CHECK(!index.empty());
    const bool intact = !host.dice.one_in(3);
    if (!intact && host.dice.one_in(2)) {
        index = {index.begin(), index.begin() + host.dice.below(index.size())};
    } else if (!intact) {
        // Damage that loading does not find must do no harm in a search.
        index[host.dice.below(host.dice.pick<size_t>({64, index.size()}))] ^= 1U
                                                                              << host.dice.below(8);
    }
    const char *id = some_id(host);
    const bool is_new = host.corpora != nullptr && host.indexes.count(id) == 0;
    if (CALL(host, intact && is_new, speculative_corpora_add, host.pointer(host.corpora),
             host.pointer(id), index.data(), index.size())) {
        CHECK(is_new);
        host.indexes[id] = std::move(index);
    }
}

ACTION(remove_a_corpus, 1) {
    const char *id = some_id(host);
    if (CALL(host, host.indexes.count(id) != 0, speculative_corpora_remove,
             host.pointer(host.corpora), host.pointer(id))) {
        CHECK(host.indexes.erase(id) == 1);
    }
    speculative_corpus_info info{};
    const uint32_t index = host.dice.below(4);
    if (CALL(host, host.corpora != nullptr, speculative_corpora_describe,
             host.pointer(host.corpora), index, host.sized(info))) {
        CHECK(index < host.indexes.size() ? host.indexes.count(info.id) == 1 : info.id == nullptr);
    }
}

ACTION(choose_corpora, 1) {
    const char *ids[] = {host.pointer(some_id(host)), some_id(host)};
    speculative_request request{};
    request.n_corpus_ids = 1 + host.dice.below(2);
    request.corpus_ids = ids;
    CALL(host, false, speculative_set_request, host.handle(), host.seq_id(), host.sized(request));
}
