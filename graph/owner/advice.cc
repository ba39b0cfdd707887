#include "graph/owner/advice.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "graph/analysis/calibrate.h"
#include "graph/circuit/secret.h"
#include "graph/model/signature.h"
#include "graph/owner/prepare.h"
#include "mpc/base/status_macros.h"

namespace tercet::graph {
namespace {

// The finest format with this many bits before the point.
Encoding FinestWith(int whole_bits) {
  const int scale = std::min({24, (kRingBits - whole_bits) / 2, kRingBits - 12 - whole_bits});
  return {scale, scale + whole_bits};
}

class Adviser {
 public:
  Adviser(const Model& model, const NamedTensors& inputs, std::span<const std::string> fetch,
          std::optional<double> tolerance)
      : model_(model), inputs_(inputs), fetch_(fetch), tolerance_(tolerance) {}

  // Empty if no option that was tried passes. `largest` is the largest float known to occur.
  std::string Options(double largest) const {
    ModelOptions calibrated = model_.options;
    calibrated.calibration.push_back(inputs_);
    if (!model_.options.calibration.empty()) {
      if (Passes(calibrated)) return "add these inputs to the --calibrate samples";
      const std::string format = Format(largest);
      return format.empty() ? "" : "leave out --calibrate and " + format;
    }
    std::string format = Format(largest);
    if (!format.empty()) return format;
    return Passes(calibrated) ? "use --calibrate, with these inputs among the samples" : "";
  }

  bool PassesExactly() const {
    ModelOptions options = model_.options;
    options.exact_overflow = true;
    return Passes(options);
  }

 private:
  absl::StatusOr<CheckReport> Try(const ModelOptions& options) const {
    ASSIGN_OR_RETURN(Model other, PrepareModel(model_.file, options));
    other.link = model_.link;
    other.parties = model_.parties;
    ASSIGN_OR_RETURN(const auto bound, BindInputs(other.graph.signature(), inputs_));
    return Check(other, bound, fetch_, tolerance_);
  }

  bool Passes(const ModelOptions& options) const {
    const absl::StatusOr<CheckReport> report = Try(options);
    return report.ok() && report->verdict.ok();
  }

  std::string Format(double largest) const {
    ModelOptions options = model_.options;
    options.calibration.clear();
    std::vector<Encoding> tried;
    // Some room for other inputs; more, for values inside operators; and last the most digits.
    for (const auto& [spare_bits, fewest_bits] : {std::pair(1, 19), {5, 23}, {0, 15}}) {
      const Encoding format = FinestWith(std::max(WidthOf(largest, 0) + spare_bits, fewest_bits));
      if (!CheckActivationFormat(format).ok() || std::ranges::count(tried, format) > 0) continue;
      tried.push_back(format);
      options.scale = format.scale;
      options.width = format.width;
      const absl::StatusOr<CheckReport> report = Try(options);
      if (!report.ok()) continue;
      if (report->verdict.ok()) {
        return absl::StrFormat("use --scale %d --width %d", format.scale, format.width);
      }
      largest = std::max(largest, report->largest_float);
    }
    return "";
  }

  const Model& model_;
  const NamedTensors& inputs_;
  std::span<const std::string> fetch_;
  std::optional<double> tolerance_;
};

double LargestFloat(const NamedTensors& tensors) {
  double largest = 0;
  for (const auto& [name, tensor] : tensors) {
    for (const double value : tensor.values()) largest = std::max(largest, std::abs(value));
  }
  return largest;
}

// Rounded up to one digit.
double ToleranceFor(double error) {
  const double digit = std::pow(10, std::floor(std::log10(error)));
  return (std::floor(error / digit) + 1) * digit;
}

std::string LastResort(const CheckReport& report) {
  if (report.overflow) {
    return "no format that was tried holds it precisely enough, so the model must keep its values "
           "smaller or away from poles";
  }
  return absl::StrFormat("no format that was tried is precise enough; --tolerance %g accepts it",
                         ToleranceFor(std::max(report.float_error, report.label_error)));
}

}  // namespace

absl::StatusOr<CheckReport> CheckAndAdvise(const Model& model, const NamedTensors& inputs,
                                           std::span<const std::string> fetch,
                                           std::optional<double> tolerance) {
  const Adviser adviser(model, inputs, fetch, tolerance);
  const auto bound = BindInputs(model.graph.signature(), inputs);
  if (!bound.ok()) {
    if (!BindInputs(WithWidestInputs(model.graph.signature()), inputs).ok()) return bound.status();
    const std::string advice = adviser.Options(LargestFloat(inputs));
    return absl::InvalidArgumentError(absl::StrCat(
        bound.status().message(), ". For these inputs, ",
        advice.empty() ? "only smaller data can help: no format that was tried passes" : advice));
  }
  ASSIGN_OR_RETURN(CheckReport report, Check(model, *bound, fetch, tolerance));
  if (report.verdict.ok() || !report.format_is_to_blame) return report;
  std::string advice = adviser.Options(report.largest_float);
  if (report.cause == Cause::kScreen && adviser.PassesExactly()) {
    absl::StrAppend(&advice, advice.empty() ? "use" : ", or", " --exact-overflow");
  }
  report.verdict = absl::InvalidArgumentError(
      absl::StrCat(report.verdict.message(), "; ", advice.empty() ? LastResort(report) : advice));
  return report;
}

}  // namespace tercet::graph
