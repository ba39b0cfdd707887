#include "client/gateway/batcher.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/core/overflows.h"
#include "client/core/rows.h"
#include "mpc/channel/failed_check.h"

namespace tercet::gateway {
namespace {

// Merging pays only while a job's fixed costs outweigh its rows.
constexpr int64_t kMaxSmallValues = 1 << 16;

// 0 unless the request is small and all its inputs have the same number of rows.
int64_t MergeableRows(const NamedTensors& inputs) {
  int64_t values = 0;
  for (const auto& [name, tensor] : inputs) values += tensor.size();
  return values <= kMaxSmallValues ? client::RowsOf(inputs) : 0;
}

std::string KeyOf(const ModelInfo& model, const NamedTensors& inputs, const InferOptions& options) {
  std::string key = absl::StrCat(model.name, " ", model.version);
  for (const std::string& name : options.fetch) absl::StrAppend(&key, " ", name.size(), ">", name);
  for (const auto& [name, tensor] : inputs) {
    absl::StrAppend(&key, " ", name.size(), "<", name, static_cast<int>(tensor.type()), ":",
                    absl::StrJoin(tensor.shape().begin() + 1, tensor.shape().end(), "x"));
  }
  return key;
}

}  // namespace

absl::StatusOr<InferResult> Batcher::Infer(const ModelInfo& model, const NamedTensors& inputs,
                                           const InferOptions& options) {
  Request request{inputs, options, model.rows_independent ? MergeableRows(inputs) : 0};
  if (request.rows == 0 || request.rows >= max_rows_) return infer_(model.name, inputs, options);

  const std::string key = KeyOf(model, inputs, options);
  if (const std::vector<Request*> batch = AwaitTurn(key, request); !batch.empty()) {
    if (batch.size() == 1) {
      request.result = infer_(model.name, inputs, options);
    } else {
      RunMerged(model, batch);
    }
    EndTurn(key, batch);
  }
  return request.result ? *std::move(request.result) : infer_(model.name, inputs, options);
}

std::vector<Batcher::Request*> Batcher::AwaitTurn(const std::string& key, Request& request) {
  const absl::MutexLock lock(&mutex_);
  if (!queues_.contains(key)) queues_[key] = std::make_shared<Queue>();
  const std::shared_ptr<Queue> queue = queues_[key];
  queue->waiting.push_back(&request);
  const auto is_due = [&] {
    return request.taken ? request.done
                         : queue->running < lanes_ && queue->waiting.front() == &request;
  };
  while (!is_due()) queue->changed.Wait(&mutex_);
  if (request.taken) return {};
  ++queue->running;
  queue->changed.SignalAll();
  return TakeBatch(*queue);
}

void Batcher::EndTurn(const std::string& key, const std::vector<Request*>& batch) {
  const absl::MutexLock lock(&mutex_);
  const std::shared_ptr<Queue> queue = queues_[key];
  for (Request* member : batch) member->done = true;
  if (--queue->running == 0 && queue->waiting.empty()) queues_.erase(key);
  queue->changed.SignalAll();
}

size_t Batcher::waiting() {
  const absl::MutexLock lock(&mutex_);
  size_t count = 0;
  for (const auto& [key, queue] : queues_) count += queue->waiting.size();
  return count;
}

std::vector<Batcher::Request*> Batcher::TakeBatch(Queue& queue) const {
  std::vector<Request*> batch;
  int64_t rows = 0;
  while (!queue.waiting.empty() && rows + queue.waiting.front()->rows <= max_rows_) {
    batch.push_back(queue.waiting.front());
    queue.waiting.pop_front();
    batch.back()->taken = true;
    rows += batch.back()->rows;
  }
  return batch;
}

void Batcher::RunMerged(const ModelInfo& model, const std::vector<Request*>& batch) const {
  // The job serves several callers: it lasts as long as the most patient one, and none cancels it.
  InferOptions options;
  options.keep_good_rows = true;
  options.version = model.version;  // Another one's rows may affect each other.
  options.fetch = batch[0]->options.fetch;
  options.timeout = batch[0]->options.timeout;
  std::map<std::string, std::vector<Tensor>> parts;
  int64_t rows = 0;
  for (const Request* request : batch) {
    const auto& timeout = request->options.timeout;
    options.timeout =
        options.timeout && timeout ? std::max(options.timeout, timeout) : std::nullopt;
    for (const auto& [name, tensor] : request->inputs) parts[name].push_back(tensor);
    rows += request->rows;
  }
  NamedTensors inputs;
  for (const auto& [name, tensors] : parts) {
    const absl::StatusOr<Tensor> joined = client::JoinRows(tensors);
    if (!joined.ok()) return;
    inputs[name] = *joined;
  }

  const absl::StatusOr<InferResult> merged = infer_(model.name, inputs, options);
  if (absl::IsUnavailable(merged.status()) || absl::IsDeadlineExceeded(merged.status()) ||
      mpc::IsFailedCheck(merged.status())) {
    for (Request* request : batch) request->result = merged.status();
  }
  if (!merged.ok()) return;  // For a public cause, such as the batch's size or a new version.
  for (const auto& [name, tensor] : merged->outputs) {
    if (tensor.shape().empty() || tensor.shape()[0] != rows) return;
  }
  int64_t begin = 0;
  for (Request* request : batch) {
    InferResult own{.report = {.seconds = merged->report.seconds},
                    .overflows = client::SliceOverflows(merged->overflows, begin, request->rows),
                    .version = merged->version,
                    .warnings = merged->warnings};
    for (const auto& [name, tensor] : merged->outputs) {
      own.outputs.emplace_back(name, client::SliceRows(tensor, begin, request->rows));
    }
    request->result = client::KeepOrRefuse(std::move(own), request->options);
    begin += request->rows;
  }
}

}  // namespace tercet::gateway
