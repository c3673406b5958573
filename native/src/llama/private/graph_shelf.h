#pragma once

#include <llama.h>
#include <map>
#include <memory>

namespace speculative {

// llama.cpp keeps one graph, and builds another whenever the shape of the batch changes, which
// takes a tenth of a small model's step. The shelf keeps one for each of the smallest shapes, and
// lends it to the context for a decode. llama.cpp still decides whether a graph fits.
class GraphShelf {
  public:
    struct Shape {
        size_t n_rows; // all with logits
        size_t n_sequences;
        auto operator<=>(const Shape &) const = default;
    };

    explicit GraphShelf(llama_context *context);
    GraphShelf(const GraphShelf &) = delete;
    GraphShelf &operator=(const GraphShelf &) = delete;
    ~GraphShelf();

    // Returns llama_process's result.
    int32_t decode(llama_batch_ext *batch, Shape shape);

  private:
    struct Graph;

    Graph *graph_for(Shape shape);
    void keep_within_budget();

    llama_context *context_;
    size_t most_rows_; // 0 for a context that must build its own graphs
    std::map<Shape, std::unique_ptr<Graph>> graphs_;
};

} // namespace speculative
