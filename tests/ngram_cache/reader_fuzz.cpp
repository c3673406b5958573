// Takes a valid cache file, a scratch path and a number of rounds. Each round damages the file at
// random; the reader must refuse it, or give a table that agrees with itself.

#include "../native/check.h"
#include "base/error.h"
#include "store/ngram/count_table.h"

#include <algorithm>
#include <fstream>
#include <random>

using namespace speculative;

namespace {

constexpr int32_t kVocabulary = 259;

std::string mutated(std::string bytes, std::mt19937 &random) {
    const int32_t telling[] = {0,           1,         -1,       -2, 2, 33, kVocabulary - 1,
                               kVocabulary, INT32_MAX, INT32_MIN};
    for (auto n = 1 + random() % 3; n > 0 && bytes.size() >= 4; --n) {
        const size_t word = random() % (bytes.size() / 4) * 4;
        const size_t length = 4 * (random() % 12);
        switch (random() % 6) {
        case 0:
            bytes.resize(random() % bytes.size());
            break;
        case 1:
            bytes[word + random() % 4] ^= static_cast<char>(1U << random() % 8);
            break;
        case 2:
            bytes.erase(word, length);
            break;
        case 3:
            bytes.insert(word, bytes.substr(random() % (bytes.size() / 4) * 4, length));
            break;
        default:
            bytes.replace(word, 4, reinterpret_cast<const char *>(&telling[random() % 10]), 4);
        }
    }
    return bytes;
}

void check_table(const CountTable &table, size_t n_bytes) {
    table.for_each([&](const Ngram &ngram, CountTable::Followers followers) {
        CHECK(table.find(ngram).all().begin() == followers.all().begin());
        uint64_t total = 0;
        uint32_t most = 0;
        for (const Follower follower : followers.all()) {
            CHECK(follower.token >= 0 && follower.token < kVocabulary);
            CHECK(follower.count > 0 && followers.count_of(follower.token) == follower.count);
            total += follower.count;
            most = std::max(most, follower.count);
        }
        CHECK(followers.total() == total && followers.count_of(kVocabulary) == 0);
        CHECK(followers.best().count == most && followers.top()[0].count == most);
        n_bytes -= 20 + 8 * followers.all().size();
    });
    CHECK(n_bytes == 0);
    CHECK(table.find({kVocabulary, 0, 0, 0}).all().empty());
}

} // namespace

int main(int, char **arguments) {
    std::ostringstream valid;
    valid << std::ifstream(arguments[1], std::ios::binary).rdbuf();
    const int n_rounds = std::stoi(arguments[3]);
    std::mt19937 random(0);
    int n_refused = 0;
    for (int round = 0; round < n_rounds; ++round) {
        const std::string bytes = mutated(valid.str(), random);
        std::remove(arguments[2]);
        std::ofstream(arguments[2], std::ios::binary) << bytes;
        try {
            check_table(CountTable(arguments[2], kVocabulary), bytes.size());
        } catch (const Error &error) {
            CHECK(error.status() == SPECULATIVE_ERROR_FILE);
            ++n_refused;
        }
    }
    CHECK(n_refused > n_rounds / 20 && n_rounds - n_refused > n_rounds / 20);
}
