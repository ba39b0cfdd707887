// Made-up answers, so that any row can be given any overflow.
#include "client/core/sealed.h"

#include <gmock/gmock.h>

#include "client/core/fit.h"
#include "client/core/overflows.h"
#include "graph/tensor/tensor.h"

namespace tercet::client {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// The output is one byte a row, of which the format holds up to 64.
SealedJob JobWith(const std::string& bytes, std::vector<RowOverflow> unfit = {}) {
  SealedJob job{
      .answers = Answers(mpc::kTrio), .rows = std::ssize(bytes), .unfit = std::move(unfit)};
  for (Answer& answer : job.answers) answer.summary.emplace();
  for (const PartyId party : mpc::kEvaluators) {
    job.answers[party].pieces = party == kLeader ? bytes : std::string(bytes.size(), '\0');
    proto::OutputDescription& output = *job.answers[party].summary->add_outputs();
    output.set_name("y");
    output.set_type(static_cast<int>(DataType::kInt64));
    output.add_dims(job.rows);
    output.mutable_encoding()->set_width(8);
  }
  return job;
}

std::vector<int64_t> RowsIn(const std::vector<RowOverflow>& overflows) {
  std::vector<int64_t> rows;
  for (const RowOverflow& overflow : overflows) rows.push_back(overflow.row);
  return rows;
}

std::vector<double> ValuesOf(const Tensor& tensor) {
  return {tensor.values().begin(), tensor.values().end()};
}

TEST(Sealed, RowsAreCountedThroughTriosAndBatches) {
  const SealedResult first{.jobs = {JobWith("\1\2"), JobWith("\3\4\5", {{1, "overflow"}})}};
  const SealedResult second{.jobs = {JobWith("\6\7", {{-1, "overflow"}}), JobWith("\10")}};
  const SealedResult third{.jobs = {JobWith("\11\12", {{1, "overflow"}})}};
  const InferResult result = UnsealBatches({first, second, third}).value();
  EXPECT_THAT(RowsIn(result.overflows), ElementsAre(3, 5, 6, 9));
  EXPECT_THAT(ValuesOf(result.outputs[0].second), ElementsAre(1, 2, 3, 0, 5, 0, 0, 8, 9, 0));
}

TEST(Sealed, AnOutputOutsideItsFormatSpoilsNoOtherBatch) {
  const InferResult result =
      UnsealBatches({{.jobs = {JobWith("\1")}}, {.jobs = {JobWith("\177")}}}).value();
  ASSERT_THAT(RowsIn(result.overflows), ElementsAre(1));
  EXPECT_THAT(result.overflows[0].message, HasSubstr("overflow"));
  EXPECT_THAT(ValuesOf(result.outputs[0].second), ElementsAre(1, 0));
}

TEST(Sealed, AnOutputOutsideItsFormatSpoilsNoIndependentRow) {
  SealedJob job = JobWith("\1\177\3");
  EXPECT_THAT(RowsIn(Unseal({.jobs = {job}}).value().overflows), ElementsAre(-1));
  job.rows_independent = true;
  const InferResult result = Unseal({.jobs = {job}}).value();
  EXPECT_THAT(RowsIn(result.overflows), ElementsAre(1));
  EXPECT_THAT(ValuesOf(result.outputs[0].second), ElementsAre(1, 0, 3));
}

TEST(Sealed, TwoVersionsNeverMakeOneResult) {
  EXPECT_FALSE(UnsealBatches({{.jobs = {JobWith("\1")}, .version = "a"},
                              {.jobs = {JobWith("\1")}, .version = "b"}})
                   .ok());
}

TEST(Overflows, AreAnErrorThatCountsTheRowsUnlessTheGoodOnesAreWanted) {
  InferResult result;
  for (int64_t row = 10; row < 30; ++row) result.overflows.push_back({row, "overflow in 'fc'"});
  const absl::Status refusal = KeepOrRefuse(result, {}).status();
  EXPECT_EQ(refusal, absl::InvalidArgumentError(
                         "no result for 20 rows, counting from 0: 10, 11, 12, 13, 14, 15, 16, 17 "
                         "and more. In row 10: overflow in 'fc'"));
  EXPECT_EQ(KeepOrRefuse(result, {.keep_good_rows = true}).value().overflows.size(), 20);
}

TEST(FitInputs, SendsAGoodRowInPlaceOfEachThatDoesNotFit) {
  proto::Signature signature;
  proto::Input& input = *signature.add_inputs();
  input.set_name("x");
  input.mutable_tensor()->set_type(static_cast<int>(DataType::kFloat32));
  input.mutable_encoding()->set_width(8);
  const auto fit = [&](const char* name, std::vector<double> x) {
    const Shape shape = {std::ssize(x), 1};
    return FitInputs(signature, {{name, graph::MakeTensor(DataType::kFloat32, shape, x)}});
  };
  EXPECT_THAT(RowsIn(fit("x", {1, 500}).value().unfit), ElementsAre(-1));
  EXPECT_THAT(fit("z", {1, 500}).status().ToString(), HasSubstr("no input 'z'"));

  signature.set_rows_independent(true);
  const FittedInputs some = fit("x", {500, 2, 3, std::nan(""), 5}).value();
  EXPECT_THAT(RowsIn(some.unfit), ElementsAre(0, 3));
  EXPECT_THAT(ValuesOf(some.tensors[0]), ElementsAre(2, 2, 3, 2, 5));
  EXPECT_THAT(ValuesOf(fit("x", {500, 600}).value().tensors[0]), ElementsAre(0, 0));
}

}  // namespace
}  // namespace tercet::client
