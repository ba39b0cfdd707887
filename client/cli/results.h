// A job's results, as files, a table or a summary.
#pragma once

#include "client/cli/options.h"
#include "client/cli/render.h"

namespace tercet::cli {

class ResultWriter {
 public:
  // Reads the labels and makes the folder, so that a mistake there costs no job.
  static absl::StatusOr<ResultWriter> Open(const WriteFlags& flags,
                                           std::vector<std::string> row_names);

  absl::Status Write(const InferResult& result) const;

 private:
  absl::StatusOr<std::string> Render(const Outputs& outputs, const Classes& classes) const;

  WriteFlags flags_;
  std::vector<std::string> labels_;
  std::vector<std::string> row_names_;
};

}  // namespace tercet::cli
