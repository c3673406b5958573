// Arguments: a folder that tests/corpus/test_search.py has filled, and its number of cases.

#include "brute_force.h"
#include "check.h"

// One translation unit compiles in a third of the time.
#include "base/truncation_guard.cpp"
#include "drafters/planned/corpus_matches.cpp"
#include "drafters/planned/corpus_source.cpp"
#include "plan/evidence.cpp"
#include "store/corpus/corpora.cpp"
#include "store/corpus/index_file.cpp"
#include "store/corpus/lookup.cpp"

#include <atomic>
#include <fstream>
#include <iterator>
#include <thread>

using namespace speculative;

namespace {

constexpr size_t kCorporaInCase = 3;
std::mt19937 rng(5);
size_t n_exact = 0, n_sampled = 0, n_shorter = 0, longest_seen = 0;

struct Corpus {
    VocabularyId vocabulary{7, 0};
    Bytes index;
    std::vector<Tokens> documents;
    Tokens joined; // so that texts which copy from it run across documents

    explicit Corpus(const std::string &stem) {
        std::ifstream file(stem + ".index", std::ios::binary), listing(stem + ".txt");
        index.assign(std::istreambuf_iterator<char>(file), {});
        listing >> vocabulary.n_tokens;
        for (size_t size = 0; listing >> size;) {
            for (Token &token : documents.emplace_back(size)) {
                listing >> token;
                joined.push_back(token);
            }
        }
    }
};

// Mostly copies from the corpora, with now and then a token that is in none.
Tokens some_text(const std::vector<Corpus> &corpora, size_t size) {
    Tokens text;
    while (text.size() < size) {
        const Tokens &source = corpora[rng() % corpora.size()].joined;
        const size_t from = rng() % (source.size() + 1);
        const size_t to = std::min(source.size(), from + rng() % (rng() % 6 == 0 ? 400 : 6));
        text.insert(text.end(), source.begin() + from, source.begin() + to);
        if (rng() % 16 == 0) {
            text.push_back(Tokens{kNoToken, 1, 0xFFFF, INT32_MAX}[rng() % 4]);
        }
    }
    return text;
}

size_t length_of(const Evidence &evidence) {
    return std::lround(1 / evidence.features[2]);
}

void check_followers(const Evidences &evidences, const BruteMatch &expected, bool is_exact) {
    std::vector<uint32_t> counts;
    for (const auto &[token, count] : expected.counts) {
        counts.push_back(count);
    }
    std::sort(counts.rbegin(), counts.rend());
    CHECK(!evidences.empty() && evidences.size() <= 4);
    CHECK(!is_exact || evidences.size() == std::min<size_t>(counts.size(), 4));
    for (size_t rank = 0; rank < evidences.size(); ++rank) {
        const Evidence &evidence = evidences[rank];
        CHECK(length_of(evidence) == expected.length && expected.counts.count(evidence.token));
        const uint32_t count = expected.counts.at(evidence.token);
        const Features truth = match_features(expected.length, count, expected.total,
                                              evidence.token == expected.latest);
        CHECK(is_exact ? count == counts[rank] && evidence.features == truth
                       : std::abs(evidence.features[5] - truth[5]) < 0.35F);
    }
    ++(is_exact ? n_exact : n_sampled);
}

void searches_agree(const std::vector<Corpus> &corpora) {
    const Corpus &corpus = corpora[0];
    const IndexFile index(corpus.index, corpus.vocabulary);
    for (int round = 0; round < 60; ++round) {
        const Tokens text = some_text(corpora, round % 8);
        CorpusOccurrences matches;
        const auto [longest, shorter] = matches.search(index, text);
        CHECK(longest.length == BruteMatch(corpus.documents, text).length);
        CHECK(shorter.length == 0 || (shorter.length < longest.length && ++n_shorter));
        for (const auto &match : {longest, shorter}) {
            if (match.length > 0) {
                const BruteMatch expected(corpus.documents,
                                          {text.end() - match.length, text.end()});
                CHECK(match.total == expected.total);
                Evidences evidences;
                static constexpr EvidenceKind kAny{"any", "any"};
                matches.propose(match, kAny, evidences);
                check_followers(evidences, expected, match.total <= CorpusOccurrences::kSampleSize);
            }
        }
    }
}

// `loaded` has the smallest corpus first.
void check_cursor(const CorpusSource &source, const Cursor &cursor, const Tokens &text,
                  const std::vector<const Corpus *> &loaded) {
    BruteMatch best({}, text);
    for (const Corpus *corpus : loaded) {
        if (BruteMatch match(corpus->documents, text); match.length > best.length) {
            best = match;
        }
    }
    longest_seen = std::max(longest_seen, best.length);
    Evidences all, longest;
    source.propose(cursor, text, all);
    for (const Evidence &evidence : all) {
        CHECK(length_of(evidence) <= best.length);
        if (evidence.kind->name == std::string_view("corpus")) {
            longest.push_back(evidence);
            continue;
        }
        const Tokens end(text.end() - length_of(evidence), text.end());
        CHECK(std::any_of(loaded.begin(), loaded.end(), [&](const Corpus *corpus) {
            const BruteMatch match(corpus->documents, end);
            return match.length == end.size() && match.counts.count(evidence.token) > 0;
        }));
    }
    if (best.length > 0) {
        check_followers(longest, best, best.total < kSmallestSample);
    }
}

// Steps, trees of guesses, new texts, and corpora that come and go or are not chosen.
void sources_agree(const std::vector<Corpus> &corpora) {
    const auto set = std::make_shared<Corpora>(corpora[0].vocabulary);
    CorpusSource source(set);
    std::map<std::string, Bytes> copies; // freed on removal, for the sanitizer to watch
    const auto toggle = [&](size_t i) {
        const std::string id = std::to_string(i);
        if (copies.count(id) > 0) {
            set->remove(id);
            copies.erase(id);
        } else {
            set->add(id, copies[id] = corpora[i].index);
        }
    };
    for (size_t i = 0; i < corpora.size(); ++i) {
        toggle(i);
    }
    Tokens future = some_text(corpora, 500), text;
    for (int step = 0; text.size() + 20 < future.size(); ++step) {
        const bool without_first = step % 60 >= 50;
        source.open_request(
            {.corpus_choice = without_first ? CorpusChoice({"1", "2", "absent"}) : CorpusChoice()});
        std::vector<const Corpus *> loaded;
        for (size_t i = without_first ? 1 : 0; i < corpora.size(); ++i) {
            if (copies.count(std::to_string(i)) > 0) {
                loaded.push_back(&corpora[i]);
            }
        }
        if (rng() % 50 == 0) {
            text.resize(rng() % (text.size() + 1));
            future[text.size()] = 1;
        }
        const size_t n_known = text.size();
        text.assign(future.begin(), future.begin() + n_known + rng() % 10);
        std::vector<std::pair<Cursor, Tokens>> nodes{{source.follow(text, n_known), text}};
        while (nodes.size() < 4) {
            auto [cursor, path] = nodes[rng() % nodes.size()];
            path.push_back(future[rng() % 3 == 0 ? rng() % future.size() : path.size()]);
            nodes.emplace_back(source.advance(cursor, path), path);
        }
        if (rng() % 25 == 0) {
            toggle(rng() % corpora.size());
            check_cursor(source, source.advance(nodes[0].first, future), future, {});
        }
        for (const auto &[cursor, path] : nodes) {
            check_cursor(source, cursor, path, loaded);
        }
    }
}

// One index is scrambled after it was opened, while a second thread loads and frees another.
void any_bytes_are_safe(const std::vector<Corpus> &corpora) {
    const auto set = std::make_shared<Corpora>(corpora[0].vocabulary);
    Bytes scrambled = corpora[1].index;
    set->add("scrambled", scrambled);
    std::atomic<bool> done{false};
    std::thread churn([&] {
        while (!done) {
            const Bytes copy = corpora[0].index;
            set->add("passing", copy);
            std::this_thread::sleep_for(std::chrono::microseconds(200));
            set->remove("passing");
        }
    });
    CorpusSource source(set);
    for (int round = 0; round < 200; ++round) {
        for (size_t i = 0; i <= scrambled.size() / 100; ++i) {
            scrambled[rng() % scrambled.size()] = Bytes{0, 1, 255, uint8_t(rng())}[rng() % 4];
        }
        const Tokens text = some_text(corpora, 4);
        Evidences evidences;
        Cursor cursor = source.follow(TokenSpan(text).first(text.size() - 3), 0);
        for (size_t size = text.size() - 2; size <= text.size(); ++size) {
            cursor = source.advance(cursor, TokenSpan(text).first(size));
            source.propose(cursor, TokenSpan(text).first(size), evidences);
        }
        for (const Evidence &evidence : evidences) {
            CHECK(static_cast<uint32_t>(evidence.token) < corpora[0].vocabulary.n_tokens);
            CHECK(std::all_of(evidence.features.begin(), evidence.features.end(),
                              [](float feature) { return std::isfinite(feature); }));
        }
    }
    done = true;
    churn.join();
}

} // namespace

int main(int, char **arguments) {
    for (int number = 0; number < std::stoi(arguments[2]); ++number) {
        std::vector<Corpus> corpora;
        for (size_t i = 0; i < kCorporaInCase; ++i) {
            corpora.emplace_back(concat(arguments[1], "/", number, "-", i));
        }
        sources_agree(corpora);
        any_bytes_are_safe(corpora);
        std::swap(corpora[0], corpora[number % kCorporaInCase]);
        searches_agree(corpora);
    }
    std::printf("%zu exact, %zu sampled, %zu shorter; longest %zu\n", n_exact, n_sampled, n_shorter,
                longest_seen);
    CHECK(n_exact > 1000 && n_sampled > 100 && n_shorter > 50 && longest_seen > 200);
}
