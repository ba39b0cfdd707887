// What `check` and calibration make of labels, infinities, tables and state.
#include <cmath>

#include "absl/strings/str_cat.h"
#include "graph/analysis/calibrate.h"
#include "graph/model/signature.h"
#include "graph/owner/advice.h"
#include "graph/owner/prepare.h"
#include "tests/support/test_link.h"
#include "tests/support/text_model.h"

namespace tercet::graph {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

// A model file that lasts, since advice prepares it again.
class ModelFile {
 public:
  explicit ModelFile(const std::string& text)
      : path_(folder_.Write("model.onnx", Parse(text).SerializeAsString())) {}

  Model Prepare(const ModelOptions& options = {}) const {
    return PrepareModel(path_, options).value();
  }

  std::string Verdict(const Tensor& x, const ModelOptions& options = {},
                      std::optional<double> tolerance = {}) const {
    const auto report = CheckAndAdvise(Prepare(options), {{"x", x}}, {}, tolerance);
    return (report.ok() ? report->verdict : report.status()).ToString();
  }

 private:
  ScratchFolder folder_;
  std::filesystem::path path_;
};

constexpr char kScores[] = "(float[N, 2] x) => (float[N, 2] y) { y = Abs(x) }";

TEST(Verdicts, ALabelThatDiffersIsReportedAndFinerDigitsMendIt) {
  const ModelFile file(kScores);
  const Tensor x = Reals({3, 2}, {1, 2, 0.25, 0.250004, 3, 1});
  EXPECT_THAT(file.Verdict(x, {.reveal_label = true}),
              AllOf(HasSubstr("1 of its 3 values, first with 0 for 1 at position 1"),
                    HasSubstr("precision is lost"), HasSubstr("use --scale 22 --width 41")));
  EXPECT_EQ(file.Verdict(x, {.scale = 22, .width = 41, .reveal_label = true}), "OK");
}

TEST(Verdicts, WhatNoFormatMendsCanBeAccepted) {
  const ModelFile file(kScores);
  const Tensor x = Reals({3, 2}, {1e6, 2, 1e-12, 2e-12, 3, 1});
  EXPECT_THAT(file.Verdict(x, {.reveal_label = true}), HasSubstr("--tolerance 0.4 accepts it"));
  EXPECT_EQ(file.Verdict(x, {.reveal_label = true}, 0.4), "OK");
}

TEST(Verdicts, AnInputOutOfRangeGetsAFormatThatHoldsTheWholeJob) {
  const ModelFile file("(float[1] x) => (float[1] y) <float k = {10.0}> { y = Mul(x, k) }");
  EXPECT_THAT(file.Verdict(Reals({1}, {1e7})), HasSubstr("use --scale 14 --width 48"));
  EXPECT_EQ(file.Verdict(Reals({1}, {1e7}), {.scale = 14, .width = 48}), "OK");
}

TEST(Verdicts, InfinityAndNaNCountOnlyWhereTheyAreChosen) {
  const ModelFile file(R"((float[3] x) => (float[3] y) <float zero = {0.0}> {
      positive = Greater(x, zero)
      log = Log(x)
      inverse = Reciprocal(x)
      sum = Add(log, inverse)
      y = Where(positive, sum, zero) })");
  const Tensor x = Reals({3}, {-1, 0, 2});
  EXPECT_EQ(file.Verdict(x), "OK");
  EXPECT_EQ(file.Verdict(x, {.calibration = {{{"x", x}}}}), "OK");
  EXPECT_THAT(ModelFile("(float[3] x) => (float[3] y) { y = Log(x) }").Verdict(x),
              HasSubstr("NaN or infinite in floating point too"));
}

TEST(Verdicts, AFunctionIsSimulatedWithErrorsOfTheRealSize) {
  Model model = Import("(float[N] x) => (float[N] y) { y = Exp(x) }");
  model.link = testing::TestLink();
  model.parties = testing::TestParties();
  // Off the table's knots, where Horner's rule multiplies its errors by 0.
  const std::vector<Tensor> x = {Reals({4000}, std::vector<double>(4000, 8.5 + 0x1p-4))};
  const auto jitter = [](const Tensor& y) {
    double sum = 0;
    for (int64_t i = 1; i < y.size(); ++i) sum += std::abs(y.values()[i] - y.values()[i - 1]);
    return sum;
  };
  const double real = jitter(OnShares(model, x)[0]);
  EXPECT_NEAR(jitter(Check(model, x).value().simulated.at("y")) / real, 1, 0.15);
}

// Columns of about 1e7, 1 and 1e-4.
Tensor UnevenTable(int seed) {
  const Tensor noise = Noise({32, 3}, seed);
  std::vector<double> values;
  for (const double value : noise.values()) {
    values.push_back(static_cast<float>(value * std::array{1e7, 1.0, 1e-4}[values.size() % 3]));
  }
  return Reals({32, 3}, values);
}

constexpr char kUnevenHead[] = R"((float[N, 3] x) => (float[] y)
    <float[3] mean = {1000000.0, 0.5, 0.00001}, float[3] spread = {10000000.0, 1.0, 0.0001},
     float[3, 1] w = {0.0000001, 1.0, 10000.0}> { )";

TEST(Calibration, EachColumnKeepsItsDigits) {
  for (const char* nodes :
       {"y = MatMul(x, w)", "c = Sub(x, mean) y = Div(c, spread)",
        "y = ai.onnx.ml.Scaler<offset = [1000000.0, 0.5, 0.00001], "
        "scale = [0.0000001, 1.0, 10000.0]>(x)",
        "y = ai.onnx.ml.LinearRegressor<coefficients = [0.0000001, 1.0, 10000.0]>(x)"}) {
    SCOPED_TRACE(nodes);
    const ModelFile file(absl::StrCat(kUnevenHead, nodes, " }"));
    const Model model = file.Prepare({.calibration = {{{"x", UnevenTable(1)}}}});
    // Without samples no column is balanced, so this one computes as the file does.
    const Model plain = Import(absl::StrCat(kUnevenHead, nodes, " }"), {.calibration = {{}}});
    ExpectNear(OnShares(model, {UnevenTable(2)})[0], InClear(plain, {UnevenTable(2)})[0], 6e-3);
  }
}

TEST(Calibration, AWildCellInASmallColumnIsRefusedByRowAndColumn) {
  const ModelFile file(absl::StrCat(kUnevenHead, "y = MatMul(x, w) }"));
  const Tensor wild = Reals({2, 3}, {1e7, 1, 0, 1e7, -999, 0});
  ModelOptions options{.calibration = {{{"x", UnevenTable(1)}}}};
  EXPECT_THAT(
      BindInputs(file.Prepare(options).graph.signature(), {{"x", wild}}).status().ToString(),
      HasSubstr("-999 in row 1, column 1"));
  EXPECT_THAT(file.Verdict(wild, options),
              HasSubstr("add these inputs to the --calibrate samples"));
  options.calibration.push_back({{"x", wild}});
  EXPECT_EQ(file.Verdict(wild, options), "OK");
}

TEST(Calibration, StateHasRoomForALongSession) {
  const ModelFile file(R"((float[2] x, float[2] total) => (float[2] y, float[2] next)
      <float half = {0.3}> { next = Add(total, x) y = Mul(next, half) })");
  const Tensor x = Reals({2}, {1.5, -0.7});
  const Model model = file.Prepare({.calibration = {{{"x", x}}}, .state = {{"next", "total"}}});
  EXPECT_LT(model.graph.signature().inputs(1).encoding().width(), 40);
  const auto verdict_after = [&](double steps) {
    const Tensor total = Reals({2}, {1.5 * steps, -0.7 * steps});
    const auto report = CheckJob(model, {{.inputs = {{2}, {2}}}, {x, total}});
    return report.ok() ? report->verdict : report.status();
  };
  EXPECT_TRUE(verdict_after(1000).ok()) << verdict_after(1000);
  EXPECT_FALSE(verdict_after(100000).ok());
}

}  // namespace
}  // namespace tercet::graph
