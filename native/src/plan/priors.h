#pragma once
#include "plan/acceptance.h"
namespace speculative {
constexpr Weights kPriorWithRecycling = {
    -2.5F,
    {{
        {0.4F, 2.0F, -0.4F, 0.6F, 0.6F, 0.4F, 0.6F, 0.2F},  // text
        {0.0F, 0.1F, 0.0F, 0.2F, 0.2F, 0.1F, 0.2F, 0.1F},   // text_shorter
        {0.0F, 0.4F, 0.2F, -1.0F, 0.0F, -0.5F, 0.0F, 0.3F}, // copy
        {0.2F, 1.8F, -0.4F, 0.6F, 0.6F, 0.4F, 0.6F, 0.2F},  // history
        {0.0F, 0.1F, 0.0F, 0.2F, 0.2F, 0.1F, 0.2F, 0.1F},   // history_shorter
        {0.0F, 1.6F, -0.4F, 0.4F, 0.6F, 0.4F, 0.4F, 0.0F},  // corpus
        {0.0F, 0.1F, 0.0F, 0.1F, 0.2F, 0.1F, 0.2F, 0.0F},   // corpus_shorter
        {0.0F, 1.0F, -0.4F, 0.2F, 0.6F, 0.4F, 0.4F, 0.0F},  // cache
        {0.0F, 0.0F, 1.0F},                                 // recycled_any
        {0.0F, 0.2F, 2.0F},                                 // recycled_1
        {0.0F, 0.2F, 1.5F},                                 // recycled_2
        {0.0F, 0.2F, 1.0F},                                 // recycled_3
        {0.0F, 0.2F, 1.5F},                                 // neighbour
        {0.0F, 0.2F, 0.5F},                                 // runner_up
        {2.6F, 1.6F, 0.0F, 0.0F, 0.0F, 0.0F, 0.0F, 0.0F},   // model
    }}};
constexpr Weights kPriorWithoutRecycling = {
    -2.5F,
    {{
        {0.4F, 2.0F, -0.4F, 0.6F, 0.6F, 0.4F, 0.6F, 0.2F},  // text
        {0.0F, 0.1F, 0.0F, 0.2F, 0.2F, 0.1F, 0.2F, 0.1F},   // text_shorter
        {0.0F, 0.4F, 0.2F, -1.0F, 0.0F, -0.5F, 0.0F, 0.3F}, // copy
        {0.2F, 1.8F, -0.4F, 0.6F, 0.6F, 0.4F, 0.6F, 0.2F},  // history
        {0.0F, 0.1F, 0.0F, 0.2F, 0.2F, 0.1F, 0.2F, 0.1F},   // history_shorter
        {0.0F, 1.6F, -0.4F, 0.4F, 0.6F, 0.4F, 0.4F, 0.0F},  // corpus
        {0.0F, 0.1F, 0.0F, 0.1F, 0.2F, 0.1F, 0.2F, 0.0F},   // corpus_shorter
        {0.0F, 1.0F, -0.4F, 0.2F, 0.6F, 0.4F, 0.4F, 0.0F},  // cache
        {0.0F, 0.0F, 1.0F},                                 // recycled_any
        {0.0F, 0.2F, 2.0F},                                 // recycled_1
        {0.0F, 0.2F, 1.5F},                                 // recycled_2
        {0.0F, 0.2F, 1.0F},                                 // recycled_3
        {0.0F, 0.2F, 1.5F},                                 // neighbour
        {0.0F, 0.2F, 0.5F},                                 // runner_up
        {2.6F, 1.6F, 0.0F, 0.0F, 0.0F, 0.0F, 0.0F, 0.0F},   // model
    }}};
} // namespace speculative
