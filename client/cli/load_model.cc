#include "client/cli/load_model.h"

#include "absl/strings/str_split.h"
#include "client/cli/inputs.h"
#include "client/core/internals.h"
#include "graph/import/import.h"
#include "graph/owner/prepare.h"
#include "mpc/base/status_macros.h"

namespace tercet::cli {
namespace {

// Files are read in the shapes that the model declares, so it is imported once just for those.
absl::StatusOr<std::vector<NamedTensors>> ReadSamples(const Options& options,
                                                      ModelOptions model_options) {
  model_options.calibration.resize(1);  // So that weights need not fit the default format.
  ASSIGN_OR_RETURN(const graph::Model model, graph::ImportModel(options.path, model_options));
  ASSIGN_OR_RETURN(Batches batches,
                   Batches::Open(options.calibration, InfoOf(model.graph.signature()), options.read,
                                 /*may_split=*/true));
  std::vector<NamedTensors> samples(batches.count());
  for (NamedTensors& sample : samples) {
    ASSIGN_OR_RETURN(sample, batches.Next());
  }
  return samples;
}

}  // namespace

absl::StatusOr<graph::Model> LoadModel(const Options& options) {
  ASSIGN_OR_RETURN(const graph::LinkProfile link, graph::ParseLinkProfile(options.link));
  ModelOptions model_options = options.model;
  for (const std::string& text : options.state) {
    const std::pair<std::string, std::string> names = absl::StrSplit(text, absl::MaxSplits('=', 1));
    if (names.first.empty() || names.second.empty()) {
      return absl::InvalidArgumentError("--state takes OUTPUT=INPUT, not '" + text + "'");
    }
    model_options.state.push_back(names);
  }
  for (const std::string& text : options.column_names) {
    const size_t equals = text.substr(0, text.find(',')).find('=');
    const bool named = equals != std::string::npos;
    std::vector<std::string>& names =
        model_options.column_names[text.substr(0, named ? equals : 0)];
    for (const auto name : absl::StrSplit(absl::ClippedSubstr(text, named ? equals + 1 : 0), ',')) {
      names.emplace_back(absl::StripAsciiWhitespace(name));
    }
  }
  if (!options.calibration.empty()) {
    ASSIGN_OR_RETURN(model_options.calibration, ReadSamples(options, model_options));
  }
  ASSIGN_OR_RETURN(graph::Model model, graph::PrepareModel(options.path, model_options));
  model.link = link;
  model.parties = options.parties;
  return model;
}

}  // namespace tercet::cli
