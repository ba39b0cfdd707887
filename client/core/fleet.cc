#include "client/core/fleet.h"

#include <algorithm>
#include <future>
#include <random>

#include "absl/strings/str_cat.h"
#include "client/core/describe.h"
#include "client/core/disagreement.h"
#include "client/core/rows.h"
#include "mpc/channel/failed_check.h"

namespace tercet::client {
namespace {

constexpr int64_t kLeastRowsPerPart = 16;
constexpr Clock::duration kShortestAvoidance = std::chrono::seconds(1);
constexpr Clock::duration kLongestAvoidance = std::chrono::seconds(30);

bool AnotherTrioMayHelp(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsResourceExhausted(status) ||
         absl::IsNotFound(status) || absl::IsDataLoss(status) || absl::IsFailedPrecondition(status);
}

// That a trio lacks the model, or the version, says less than why another could not serve it.
int Weight(const absl::Status& failure) {
  if (absl::IsNotFound(failure)) return 0;
  return absl::IsFailedPrecondition(failure) ? 1 : 2;
}

}  // namespace

size_t Fleet::HomeOf(const std::string& label) const {
  // Every release must choose alike, so this is FNV-1a and not std::hash.
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : label) hash = (hash ^ byte) * 0x100000001b3;
  return (hash ^ hash >> 32) % size();
}

absl::Status Fleet::Blame(size_t index, const absl::Status& status) const {
  if (status.ok() || size() == 1) return status;
  return {status.code(), absl::StrCat(noun(), " ", index, ": ", status.message())};
}

size_t Fleet::Choose(const std::vector<bool>& tried) {
  // Ties go to a random trio, or every short-lived process would pick the first.
  static const size_t first = std::random_device()();
  const absl::MutexLock lock(&mutex_);
  const Clock::time_point now = Clock::now();
  const auto rank = [&](size_t index, const Use& use) {
    return std::tuple(tried[index], use.avoid_until > now, use.calls, use.last_chosen,
                      (index + first) % size());
  };
  size_t best = 0;
  for (size_t index = 1; index < size(); ++index) {
    if (rank(index, uses_[index]) < rank(best, uses_[best])) best = index;
  }
  ++uses_[best].calls;
  uses_[best].last_chosen = now;
  return best;
}

int64_t Fleet::CountReady() {
  const absl::MutexLock lock(&mutex_);
  return std::ranges::count_if(uses_,
                               [](const Use& use) { return use.avoid_until <= Clock::now(); });
}

absl::Status Fleet::OnAny(const std::function<absl::Status(Trio&)>& attempt) {
  if (size() == 1) return attempt(trio(0));
  std::vector<bool> tried(size());
  absl::Status failures;
  for (size_t attempts = 0; attempts < size(); ++attempts) {
    const size_t index = Choose(tried);
    tried[index] = true;
    const Clock::time_point start = Clock::now();
    absl::Status status = attempt(trio(index));

    const absl::MutexLock lock(&mutex_);
    Use& use = uses_[index];
    --use.calls;
    if (!AnotherTrioMayHelp(status)) return status;
    if (absl::IsUnavailable(status)) {
      // A trio that is slow to fail costs more to ask again.
      const Clock::time_point now = Clock::now();
      use.avoid_until = now + std::clamp(3 * (now - start), kShortestAvoidance, kLongestAvoidance);
    }
    status = Blame(index, status);
    failures =
        failures.ok()
            ? status
            : absl::Status(Weight(status) < Weight(failures) ? failures.code() : status.code(),
                           absl::StrCat(failures.message(), "; ", status.message()));
  }
  return failures;
}

absl::Status Fleet::OnEach(const char* done, const std::function<absl::Status(size_t)>& attempt) {
  absl::Status first;
  std::string missed;
  size_t succeeded = 0;
  for (size_t index = 0; index < size(); ++index) {
    const absl::Status status = Blame(index, attempt(index));
    first.Update(status);
    if (mpc::IsFailedCheck(status)) first = status;
    if (status.ok()) ++succeeded;
    if (!status.ok()) absl::StrAppend(&missed, "; ", status.message());
  }
  if (first.ok() || size() == 1) return first;
  return {first.code(),
          absl::StrCat(done, " ", succeeded, " of ", size(), " ", noun(), "s", missed)};
}

// Release 0.1.0 gave each trio's copy a version of its own, and the caller may have seen any. One
// that is still current stands for the home trio's, if both have the same graph.
std::string Fleet::VersionAtHome(size_t home, const Query& query, const CallLimits& limits) {
  const std::string& wanted = query.options.version;
  if (wanted.empty() || size() == 1 || trio(home).is_quartet()) return wanted;
  const Trio::Description own = trio(home).Describe(query.model, limits).value_or(nullptr);
  if (!own || own->version_spans_trios() || VersionOf(*own) == wanted) return wanted;
  for (Trio& other : trios_) {
    const Trio::Description seen = other.Describe(query.model, limits).value_or(nullptr);
    if (seen && VersionOf(*seen) == wanted && AreCopies(*seen, *own)) return VersionOf(*own);
  }
  return wanted;
}

absl::StatusOr<SealedResult> Fleet::InferAtHome(const Query& query, const CallLimits& limits) {
  InferOptions options = query.options;
  const size_t home = HomeOf(options.joint ? options.joint->job : options.session);
  options.version = VersionAtHome(home, query, limits);
  absl::StatusOr<SealedResult> result = InferOn(
      trio(home), {query.client, query.model, query.inputs, options, query.signature}, limits);
  if (!result.ok()) return Blame(home, result.status());
  return result;
}

absl::StatusOr<SealedResult> Fleet::InferOnAny(const Query& query, const CallLimits& limits) {
  SealedResult result;
  RETURN_IF_ERROR(OnAny([&](Trio& trio) {
    ASSIGN_OR_RETURN(result, InferOn(trio, query, limits));
    return absl::OkStatus();
  }));
  return result;
}

absl::StatusOr<SealedResult> Fleet::InferInParts(const Query& query, const std::string& version,
                                                 int64_t parts, const CallLimits& limits) {
  const Clock::time_point start = Clock::now();
  const int64_t rows = RowsOf(query.inputs);
  const auto run_part = [&](int64_t part) {
    InferOptions options = query.options;
    options.version = version;
    if (part > 0) options.progress = nullptr;
    const int64_t begin = rows * part / parts;
    const NamedTensors inputs = SliceRows(query.inputs, begin, rows * (part + 1) / parts - begin);
    return InferOnAny({query.client, query.model, inputs, options, query.signature}, limits);
  };
  std::vector<std::future<absl::StatusOr<SealedResult>>> others;
  for (int64_t part = 1; part < parts; ++part) {
    others.push_back(std::async(std::launch::async, run_part, part));
  }
  std::vector<absl::StatusOr<SealedResult>> results;
  results.push_back(run_part(0));
  for (auto& other : others) results.push_back(other.get());
  // Another part's error may have the job run again, which would hide this one.
  for (const auto& result : results) {
    if (mpc::IsFailedCheck(result.status())) return result.status();
  }
  ASSIGN_OR_RETURN(SealedResult whole, std::move(results[0]));
  for (auto& result : std::span(results).subspan(1)) {
    ASSIGN_OR_RETURN(SealedResult part, std::move(result));
    whole.jobs.push_back(std::move(part.jobs[0]));
  }
  whole.seconds = std::chrono::duration<double>(Clock::now() - start).count();
  return whole;
}

absl::StatusOr<SealedResult> Fleet::Infer(const Query& query, const CallLimits& limits) {
  if (query.options.joint || !query.options.session.empty()) return InferAtHome(query, limits);

  const int64_t most_parts = RowsOf(query.inputs) / kLeastRowsPerPart;
  if (std::min(CountReady(), most_parts) < 2) return InferOnAny(query, limits);
  Trio::Description model;
  RETURN_IF_ERROR(OnAny([&](Trio& trio) {
    ASSIGN_OR_RETURN(model, ModelFor(trio, query, limits));
    return absl::OkStatus();
  }));
  const int64_t parts = std::min(CountReady(), most_parts);
  if (parts < 2 || !model->signature().rows_independent() || !model->version_spans_trios()) {
    return InferOnAny(query, limits);
  }
  absl::StatusOr<SealedResult> result = InferInParts(query, VersionOf(*model), parts, limits);
  // As one job it can follow a replaced model, and a refusal speaks of the caller's own shapes.
  const bool try_whole =
      absl::IsInvalidArgument(result.status()) || absl::IsFailedPrecondition(result.status());
  if (try_whole) return InferOnAny(query, limits);
  return result;
}

}  // namespace tercet::client
