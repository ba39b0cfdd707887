// Every folder of tests/cases, on three parties in this process.
#include <gmock/gmock.h>

#include <fstream>

#include "client/files/npy.h"
#include "graph/import/import.h"
#include "mpc/status_macros.h"
#include "tests/support/acceptance.h"
#include "tests/support/run_model.h"

namespace tercet::graph {
namespace {

namespace fs = std::filesystem;

std::string Contents(const fs::path& file) {
  std::ifstream stream(file, std::ios::binary);
  return {std::istreambuf_iterator<char>(stream), {}};
}

NamedTensors Arrays(const fs::path& folder) {
  NamedTensors arrays;
  for (const fs::path& file : fs::directory_iterator(folder)) {
    if (file.extension() == ".npy") arrays[file.stem()] = files::ParseNpy(Contents(file)).value();
  }
  return arrays;
}

absl::StatusOr<NamedTensors> RunCase(const fs::path& folder) {
  ASSIGN_OR_RETURN(const Model model, ImportModel(folder / "model.onnx", {}));
  ASSIGN_OR_RETURN(auto run, testing::RunPrivately(model, Arrays(folder / "inputs")));
  return std::move(run.outputs);
}

std::vector<fs::path> CaseFolders() {
  std::vector<fs::path> folders;
  for (const char* kind : {"models", "edges"}) {
    std::ranges::copy(fs::directory_iterator(fs::path(TERCET_CASES) / kind),
                      std::back_inserter(folders));
  }
  std::ranges::sort(folders);
  return folders;
}

class Cases : public ::testing::TestWithParam<fs::path> {};

TEST_P(Cases, MatchOnnxruntimeOrAreRefused) {
  const absl::StatusOr<NamedTensors> outputs = RunCase(GetParam());
  if (std::string word; std::ifstream(GetParam() / "refused.txt") >> word) {
    EXPECT_TRUE(absl::IsInvalidArgument(outputs.status())) << outputs.status();
    EXPECT_THAT(outputs.status().ToString(), ::testing::HasSubstr(word));
    return;
  }
  ASSERT_TRUE(outputs.ok()) << outputs.status();
  for (const auto& [name, expected] : Arrays(GetParam() / "expected")) {
    EXPECT_EQ(Mismatch(outputs->at(name), expected), "") << name;
  }
}

INSTANTIATE_TEST_SUITE_P(All, Cases, ::testing::ValuesIn(CaseFolders()),
                         [](const auto& test) { return test.param.filename().string(); });

}  // namespace
}  // namespace tercet::graph
