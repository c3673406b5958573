#pragma once

#include "api/corpora.h"
#include "api/exclusive.h"
#include "engine/driver.h"
#include "engine/host_loop.h"
#include "llama/loading.h"

struct speculative_handle {
    speculative_handle(const speculative_host &host, speculative::Config config,
                       speculative::OwnedContext own_draft)
        : draft(std::move(own_draft)),
          driver(host,
                 speculative::corpora_for(host.corpora,
                                          llama_model_get_vocab(llama_get_model(host.target))),
                 std::move(config)) {}

    // What the handle has made itself, in the order in which each needs the last.
    speculative::OwnedContext target;
    speculative::OwnedContext draft;
    std::unique_ptr<speculative_corpora> corpora;
    speculative::Driver driver;
    speculative::HostLoop loop{driver};
    bool kernel_is_wanted = true;
    std::string profile_text, reasons; // back speculative_info
    speculative::Bytes saved_state;
    speculative::Tokens history;
    std::atomic<bool> busy{false};
};
