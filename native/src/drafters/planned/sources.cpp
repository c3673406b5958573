#include "drafters/planned/sources.h"

#include "drafters/planned/cache_source.h"
#include "drafters/planned/corpus_source.h"
#include "drafters/planned/history_source.h"
#include "drafters/planned/model_source.h"
#include "drafters/planned/prediction_source.h"
#include "drafters/planned/prior_source.h"
#include "drafters/planned/recycling_source.h"
#include "drafters/planned/text_source.h"

namespace speculative {
namespace {

// Each gives null where it does not apply.
constexpr std::unique_ptr<Source> (*kSources[])(const SourceEnvironment &) = {
    PredictionSource::make, //
    TextSource::make,       //
    HistorySource::make,    //
    CorpusSource::make,     //
    RecyclingSource::make,  //
    ModelSource::make,      //
    CacheSource::make,      //
    PriorSource::make,      //
};

} // namespace

Sources make_sources(const SourceEnvironment &environment) {
    Sources sources;
    for (const auto make : kSources) {
        if (auto source = make(environment)) {
            sources.push_back(std::move(source));
        }
    }
    return sources;
}

} // namespace speculative
