#include "generator.h"

#include <algorithm>
#include <map>
#include <string>

#include "cache.h"

namespace gpt2 {
namespace {

int64_t dim(const detc::Bundle& bundle, size_t variant, std::string_view name) {
  for (const detc_dim& each : bundle.dims(variant)) {
    if (each.name == name) return each.size;
  }
  throw std::invalid_argument("this is no GPT-2 bundle: it has no dimension " + std::string(name));
}

/// The smallest variant that decodes all requests at once, or else as many as it can.
size_t decoding_variant(const detc::Bundle& bundle, const std::vector<Request>& requests) {
  int64_t slots = 0;
  int64_t top_k = 0;
  for (const Request& request : requests) {
    slots = std::max(slots, static_cast<int64_t>(request.tokens.size()) + request.new_tokens - 1);
    top_k = std::max<int64_t>(top_k, request.top_k);
  }
  const auto wanted = static_cast<int64_t>(requests.size());
  std::map<std::array<int64_t, 3>, size_t> fitting;
  for (size_t i = 0; i < bundle.variant_count(); ++i) {
    const int64_t batch = dim(bundle, i, "batch");
    const int64_t context = dim(bundle, i, "context");
    if (dim(bundle, i, "seq") == 1 && context >= slots && dim(bundle, i, "candidates") >= top_k) {
      fitting.insert({{std::max<int64_t>(wanted - batch, 0), batch, context}, i});
    }
  }
  if (fitting.empty()) {
    throw std::invalid_argument(
        "the bundle has no variant with seq = 1, context >= " + std::to_string(slots) +
        " and candidates >= " + std::to_string(top_k));
  }
  return fitting.begin()->second;
}

/// Each row serves one request at a time. In one step, some may prefill while others decode.
class Batch {
 public:
  Batch(const detc::Bundle& bundle, const detc_context_options& options, const Tokenizer& tokenizer)
      : context_(bundle, options),
        end_of_text_(tokenizer.end_of_text()),
        slots_(dim(bundle, options.variant, "context")),
        rows_(dim(bundle, options.variant, "batch")),
        logits_(rows_.size() * tokenizer.size()) {
    for (size_t i = 0; i < bundle.variant_count(); ++i) {
      const auto same = [&](const char* name) {
        return dim(bundle, i, name) == dim(bundle, options.variant, name);
      };
      if (same("batch") && same("context") && same("candidates")) {
        variants_[dim(bundle, i, "seq")] = i;
      }
    }
    for (const detc_tensor_info& output : bundle.outputs(options.variant)) {
      if (output.alias != nullptr) caches_.emplace_back(context_, output);
    }
  }

  /// False if every row is busy.
  bool admit(Request& request) {
    const auto row = std::find_if(rows_.begin(), rows_.end(), is_idle);
    if (row != rows_.end()) *row = {&request, 0, request.new_tokens};
    return row != rows_.end();
  }

  bool busy() const { return !std::all_of(rows_.begin(), rows_.end(), is_idle); }

  void step() {
    const int64_t seq = step_width();
    fill_inputs(seq);
    bind(variants_.at(seq));
    context_.run();
    for (size_t i = 0; i < rows_.size(); ++i) {
      Row& row = rows_[i];
      row.cached += count_[i];
      if (is_idle(row) || pending(row) > 0) continue;
      if (token_[i] != end_of_text_) row.request->tokens.push_back(token_[i]);
      if (token_[i] == end_of_text_ || --row.left == 0) row = {};
    }
  }

 private:
  struct Row {
    Request* request = nullptr;
    int64_t cached = 0;
    int64_t left = 0;
  };

  static bool is_idle(const Row& row) { return row.left == 0; }
  static int64_t pending(const Row& row) {
    return is_idle(row) ? 0 : static_cast<int64_t>(row.request->tokens.size()) - row.cached;
  }

  /// The narrowest that takes all pending tokens, or else the widest. Its padding is written to the
  /// cache too, so that must fit.
  int64_t step_width() const {
    int64_t most = 0;
    int64_t room = slots_;
    for (const Row& row : rows_) {
      most = std::max(most, pending(row));
      room = std::min(room, slots_ - row.cached);
    }
    int64_t width = 1;
    for (const auto& [seq, variant] : variants_) {
      if (width < most && seq <= room) width = seq;
    }
    return width;
  }

  void fill_inputs(int64_t seq) {
    const size_t batch = rows_.size();
    ids_.assign(batch * seq, 0);
    for (Tokens* each : {&start_, &count_, &token_}) each->assign(batch, 0);
    top_k_.assign(batch, 1);  // An idle row's must be in range too.
    seed_.resize(batch);
    temperature_.resize(batch);
    for (size_t i = 0; i < batch; ++i) {
      if (is_idle(rows_[i])) continue;
      const Request& request = *rows_[i].request;
      start_[i] = rows_[i].cached;
      count_[i] = std::min(seq, pending(rows_[i]));
      std::copy_n(&request.tokens[start_[i]], count_[i], &ids_[i * seq]);
      seed_[i] = request.seed;
      temperature_[i] = request.temperature;
      top_k_[i] = request.top_k;
    }
  }

  void bind(size_t variant) {
    context_.select_variant(variant);
    context_.bind_input("ids", ids_);
    context_.bind_input("start", start_);
    context_.bind_input("count", count_);
    context_.bind_input("seed", seed_);
    context_.bind_input("temperature", temperature_);
    context_.bind_input("top_k", top_k_);
    context_.bind_output("logits", logits_);
    context_.bind_output("token", token_);
    for (const Cache& cache : caches_) cache.bind(context_);
  }

  detc::Context context_;
  int32_t end_of_text_;
  int64_t slots_;
  std::vector<Row> rows_;
  std::map<int64_t, size_t> variants_;  // By seq. They share the caches.
  std::vector<Cache> caches_;
  Tokens ids_, start_, count_, top_k_, token_;
  std::vector<uint64_t> seed_;
  std::vector<float> temperature_, logits_;
};

}  // namespace

void generate(const detc::Bundle& bundle, const detc_context_options& options,
              const Tokenizer& tokenizer, std::vector<Request>& requests) {
  detc_context_options decoding = options;
  decoding.variant = decoding_variant(bundle, requests);
  Batch batch(bundle, decoding, tokenizer);
  for (Request& request : requests) {
    while (!batch.admit(request)) batch.step();
  }
  while (batch.busy()) batch.step();
}

}  // namespace gpt2
