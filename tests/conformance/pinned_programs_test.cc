// Parties refuse to compute together unless their programs' digests are equal, so a program changes
// only on purpose. TERCET_UPDATE_PINS=1 rewrites the list.
#include <gtest/gtest.h>

#include <fstream>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "client/files/io.h"
#include "graph/analysis/reference.h"
#include "graph/compiler/compile.h"
#include "graph/model/signature.h"
#include "graph/owner/prepare.h"
#include "mpc/base/status_macros.h"
#include "tests/support/case_folder.h"
#include "tests/support/test_link.h"

namespace tercet::graph {
namespace {

absl::StatusOr<std::string> PinOf(const std::filesystem::path& folder, bool calibrated,
                                  const LinkProfile& link, int parties) {
  const NamedTensors inputs = testing::Arrays(folder / "inputs");
  ModelOptions options;
  if (calibrated) options.calibration = {inputs};
  ASSIGN_OR_RETURN(const Model model, PrepareModel(folder / "model.onnx", options));
  ASSIGN_OR_RETURN(const auto bound, BindInputs(model.graph.signature(), inputs));
  ASSIGN_OR_RETURN(PlainJob job, MakePlainJob(model.graph.signature(), bound));
  job.shape.link = link;
  job.shape.parties = parties;
  ASSIGN_OR_RETURN(const auto program, Compile(model.graph, job.shape));
  return absl::StrFormat("%-30s %-10s %s %9d bytes %4d rounds\n", folder.filename().string(),
                         calibrated ? "calibrated" : "default",
                         absl::BytesToHexString(program->digest.substr(0, 12)),
                         program->plan.cost.bytes, program->plan.cost.rounds);
}

void ExpectPinned(const LinkProfile& link, const std::string& file, int parties = mpc::kTrio) {
  std::string pins;
  for (const std::filesystem::path& folder : testing::CaseFolders({"models", "edges"})) {
    if (std::filesystem::exists(folder / "refused.txt")) continue;
    for (const bool calibrated : {false, true}) {
      const absl::StatusOr<std::string> pin = PinOf(folder, calibrated, link, parties);
      ASSERT_TRUE(pin.ok()) << folder << ": " << pin.status();
      pins += *pin;
    }
  }
  if (std::getenv("TERCET_UPDATE_PINS") != nullptr) std::ofstream(file) << pins;
  EXPECT_EQ(pins, files::ReadFile(file).value());
}

TEST(Programs, HaveTheirPinnedDigestsBytesAndRounds) {
  ExpectPinned({}, TERCET_CASES "/pinned_programs.txt");
}

TEST(Programs, ForASlowLinkHaveTheirPinnedDigestsBytesAndRounds) {
  ExpectPinned(testing::kSlowLink, TERCET_CASES "/pinned_slow_link.txt");
}

TEST(Programs, ForFourPartiesHaveTheirPinnedDigestsBytesAndRounds) {
  ExpectPinned({}, TERCET_CASES "/pinned_quartet.txt", mpc::kQuartet);
  ExpectPinned(testing::kSlowLink, TERCET_CASES "/pinned_quartet_slow_link.txt", mpc::kQuartet);
}

}  // namespace
}  // namespace tercet::graph
