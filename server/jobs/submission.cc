#include "server/jobs/submission.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "graph/model/signature.h"
#include "graph/tensor/shape.h"
#include "server/store/stored_model.h"

namespace tercet::server {
namespace {

Shape ShapeOf(const Submission& submission, size_t index) {
  const auto& dims = submission.header.shapes(static_cast<int>(index)).dims();
  return {dims.begin(), dims.end()};
}

// A supplier's part, for error messages.
struct Part {
  const Submission* submission = nullptr;
  Shape shape;

  std::string Text() const {
    return absl::StrCat("'", submission->caller.name, "' sent ", graph::ShapeText(shape));
  }
};

absl::Status RowsDiffer(const Part& a, const Part& b) {
  return absl::InvalidArgumentError(absl::StrCat("the parts' rows do not match: ", a.Text(),
                                                 " and ", b.Text(), "; align them first"));
}

// Copies a supplier's columns, which lie side by side in `part`, to their places in `whole`.
void Scatter(const mpc::Words& part, const proto::Contribution& contribution, int64_t width,
             mpc::Words& whole) {
  const mpc::Word* next = part.data();
  for (mpc::Word* row = whole.begin(); row != whole.end(); row += width) {
    for (const auto& [begin, end] : contribution.columns) {
      std::copy_n(next, end - begin, row + begin);
      next += end - begin;
    }
  }
}

}  // namespace

mpc::ByteSource SourceOf(std::string_view unread) {
  return [unread](std::span<char> out) mutable {
    if (out.size() > unread.size()) return absl::InternalError("the inputs are cut short");
    unread.remove_prefix(unread.copy(out.data(), out.size()));
    return absl::OkStatus();
  };
}

std::vector<proto::Contribution> AllInputs(const proto::Signature& signature) {
  std::vector<proto::Contribution> contributions;
  for (int i = 0; i < signature.inputs_size(); ++i) {
    if (signature.inputs(i).state_from().empty()) contributions.push_back({.input = i});
  }
  return contributions;
}

absl::StatusOr<int64_t> MaskedBytes(const Submission& submission,
                                    const proto::Signature& signature) {
  if (submission.header.shapes_size() != std::ssize(submission.contributions)) {
    return absl::InvalidArgumentError(absl::StrCat(submission.header.shapes_size(),
                                                   " inputs were sent, and the job takes ",
                                                   submission.contributions.size()));
  }
  int64_t bytes = 0;
  for (size_t i = 0; i < submission.contributions.size(); ++i) {
    const proto::Contribution& contribution = submission.contributions[i];
    const proto::Input& input = signature.inputs(contribution.input);
    const Shape shape = ShapeOf(submission, i);
    RETURN_IF_ERROR(graph::CheckShape(shape));
    if (contribution.columns.empty()) {
      RETURN_IF_ERROR(graph::CheckInputShape(input, shape));
    } else if (shape.empty() || shape.back() != contribution.column_count()) {
      return absl::InvalidArgumentError(
          absl::StrCat("input '", input.name(), "': the terms call for ",
                       contribution.column_count(), " columns, not ", graph::ShapeText(shape)));
    }
    bytes += static_cast<int64_t>(
        mpc::PackedBytes(graph::ElementCount(shape), input.encoding().width()));
  }
  return bytes;
}

absl::StatusOr<std::vector<Shape>> SuppliedShapes(const Submissions& submissions,
                                                  const proto::Signature& signature) {
  std::map<int, Shape> shapes;
  std::map<int, Part> first_parts;
  for (const auto& submission : submissions) {
    for (size_t i = 0; i < submission->contributions.size(); ++i) {
      const int input = submission->contributions[i].input;
      const Part part{submission.get(), ShapeOf(*submission, i)};
      const auto [first, is_first] = first_parts.emplace(input, part);
      if (is_first) {
        shapes[input] = part.shape;
        continue;
      }
      const Shape& known = first->second.shape;
      if (!std::equal(known.begin(), known.end() - 1, part.shape.begin(), part.shape.end() - 1)) {
        return RowsDiffer(first->second, part);
      }
      shapes[input].back() += part.shape.back();
    }
  }

  std::vector<Shape> supplied;
  for (const auto& [input, shape] : shapes) {
    RETURN_IF_ERROR(graph::CheckShape(shape));
    RETURN_IF_ERROR(graph::CheckInputShape(signature.inputs(input), shape));
    supplied.push_back(shape);
    const bool has_rows = signature.rows_independent() && !shape.empty() && !supplied[0].empty();
    if (has_rows && submissions.size() > 1 && shape[0] != supplied[0][0]) {
      return RowsDiffer(first_parts.begin()->second, first_parts[input]);
    }
  }
  return supplied;
}

absl::StatusOr<std::vector<graph::SharePtr>> ReadInputs(mpc::PartyId party, int parties,
                                                        const Submissions& submissions,
                                                        const proto::Signature& signature,
                                                        std::span<const Shape> shapes) {
  std::vector<std::shared_ptr<mpc::Share>> inputs(shapes.size());
  for (const auto& submission : submissions) {
    ASSIGN_OR_RETURN(mpc::ShareReader reader,
                     ReaderFor(party, parties, submission->header.seeds()));
    const mpc::ByteSource source = SourceOf(submission->masked);
    for (size_t i = 0; i < submission->contributions.size(); ++i) {
      const proto::Contribution& contribution = submission->contributions[i];
      ASSIGN_OR_RETURN(mpc::Share part,
                       reader.Read(graph::ElementCount(ShapeOf(*submission, i)),
                                   signature.inputs(contribution.input).encoding().width(),
                                   mpc::Form::kMasked, source));
      std::shared_ptr<mpc::Share>& whole = inputs[contribution.input];
      if (contribution.columns.empty()) {
        whole = std::make_shared<mpc::Share>(std::move(part));
        continue;
      }
      const Shape& shape = shapes[contribution.input];
      if (!whole) {
        whole =
            std::make_shared<mpc::Share>(mpc::Share::Zeros(graph::ElementCount(shape), parties));
      }
      for (const auto component : mpc::ComponentsOf(part))
        Scatter(part.*component, contribution, shape.back(), *whole.*component);
    }
  }
  return std::vector<graph::SharePtr>(inputs.begin(), inputs.end());
}

}  // namespace tercet::server
