// The planner stops early and still finds the size that trying all of them finds.

#include "check.h"
#include "plan/cost_audit.h"
#include "plan/planner.h"

#include <random>

using namespace speculative;

// Two profiles of a busy machine, each with one size that was measured far too slow.
void check_outliers() {
    const auto convex = CostProfile::parse("1=35 4=36 8=49 12=70 16=158 32=196").smoothed(32);
    CHECK(convex.cost(16) > 90 && convex.cost(16) < 100 && convex.cost(10) < 60);
    CHECK(CostProfile::parse("1=33 4=93 8=250 16=243").cost(32) > 450);
}

// Batches take `error` times their planned cost, on a machine that slows down and has hiccups.
bool audit_finds(double error, size_t n_planned, uint32_t seed) {
    std::mt19937 random(seed);
    CostAudit audit;
    for (int step = 0; step < 60; ++step) {
        const auto wish = audit.wish();
        const size_t n_guesses = wish == CostAudit::Wish::plain   ? 0
                                 : wish == CostAudit::Wish::batch ? CostAudit::kBatch
                                                                  : n_planned;
        const double hiccup = random() % 8 == 0 ? 5 : 1;
        audit.record(n_guesses, (2 + step / 200.0) * hiccup * (n_guesses == 0 ? 1 : error));
    }
    return audit.has_found_error();
}

int main() {
    check_outliers();
    for (uint32_t seed = 0; seed < 20; ++seed) {
        CHECK(audit_finds(0.1, 0, seed) && audit_finds(10, 16, seed));
        CHECK(!audit_finds(1, seed, seed));
    }
    std::mt19937 random(1);
    std::uniform_real_distribution<double> unit(0, 1);
    int n_drafting = 0;
    for (int round = 0; round < 2000; ++round) {
        CostProfile profile;
        const double slope = unit(random);
        for (const size_t n_rows : {1, 2, 3, 4, 6, 8, 16}) {
            profile.record(n_rows, 1e6 * (1 + slope * (n_rows - 1) * (0.5 + unit(random))));
        }
        profile = CostProfile::parse(profile.text());
        const Planner::Options setting{31, {1e-4, round % 3 * 2e-4}, round % 2 == 0};
        Planner early(profile, setting);
        Planner exhaustive(profile, setting);
        const size_t limit = random() % 32;
        early.start(round, limit);
        exhaustive.start(round, limit);

        const double doubt = unit(random);
        double chance = 1;
        bool searching = true;
        for (size_t size = 0; size < limit; ++size) {
            chance *= 1 - doubt * unit(random);
            exhaustive.offer(chance);
            if ((searching = searching && early.could_gain(chance))) {
                early.offer(chance);
            }
        }
        CHECK(early.best_size() == exhaustive.best_size());
        CHECK(early.best_size() <= limit && early.best_rate() >= 1);
        n_drafting += early.best_size() > 0 ? 1 : 0;
    }
    CHECK(n_drafting > 200 && n_drafting < 1800);
}
