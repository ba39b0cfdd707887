#include "tests/fuzz/targets.h"

#include <algorithm>
#include <fstream>
#include <set>

#include "client/files/npy.h"
#include "graph/import/import.h"
#include "graph/model/signature.h"
#include "graph/model/validate.h"
#include "graph/tensor/shape.h"
#include "mpc/base/status_macros.h"
#include "server/base/settings.h"
#include "server/store/share_file.h"
#include "server/store/stored_file.h"
#include "tests/integration/models.h"

namespace tercet::testing {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLargestSeedBytes = 16 << 10;
// A valid graph may ask for gigabytes, which the party's limits bound and a fuzzer's do not.
constexpr int64_t kLargestInput = 1 << 12;
constexpr int64_t kModelMemoryBytes = 16 << 20;

// In a folder of its own, so that a model's external data can name nothing else.
class ScratchFile {
 public:
  ScratchFile() {
    std::string folder = fs::temp_directory_path() / "tercet-fuzz-XXXXXX";
    path_ = fs::path(mkdtemp(folder.data())) / "file";
  }
  ~ScratchFile() { fs::remove_all(path_.parent_path()); }

  const fs::path& Holding(std::string_view bytes) {
    std::ofstream(Fresh()) << bytes;
    return path_;
  }
  const fs::path& Fresh() {
    fs::remove(path_);
    return path_;
  }

 private:
  fs::path path_;
};

ScratchFile& Scratch() {
  static ScratchFile file;
  return file;
}

std::vector<std::string> SmallCaseFiles(const char* extension) {
  std::set<fs::path> sorted;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(TERCET_CASES)) {
    if (entry.path().extension() == extension && entry.file_size() <= kLargestSeedBytes) {
      sorted.insert(entry.path());
    }
  }
  std::vector<std::string> files;
  for (const fs::path& path : sorted) files.push_back(proto::ReadSmallFile(path).value());
  return files;
}

absl::Status ImportOnnx(std::string_view bytes) {
  return graph::ImportModel(Scratch().Holding(bytes), {}).status();
}

absl::Status CompileUpload(std::string_view bytes) {
  proto::Graph graph;
  RETURN_IF_ERROR(server::ParseGraph(std::string(bytes), server::DefaultLimits(), graph));
  RETURN_IF_ERROR(graph::ValidateGraph(graph));
  std::vector<Shape> supplied;
  for (const proto::Input& input : graph.signature().inputs()) {
    if (!input.state_from().empty()) continue;
    Shape& shape = supplied.emplace_back();
    for (const proto::Dimension& axis : input.tensor().dims()) {
      shape.push_back(axis.has_size() ? axis.size() : 2);
    }
    if (graph::ElementCount(shape) > kLargestInput) return absl::OutOfRangeError("too large");
  }
  ASSIGN_OR_RETURN(std::vector<Shape> shapes, graph::WithInitialState(graph.signature(), supplied));
  return graph::Compile(graph, {.inputs = std::move(shapes)}).status();
}

std::vector<std::string> GraphSeeds() {
  std::vector<std::string> graphs = {Appender().graph.SerializeAsString()};
  for (const std::string& onnx : SmallCaseFiles(".onnx")) {
    const auto model = graph::ImportModel(Scratch().Holding(onnx), {});
    if (model.ok()) graphs.push_back(model->graph.SerializeAsString());
  }
  return graphs;
}

proto::ModelRecord Record() {
  proto::ModelRecord record;
  record.set_name("m");
  record.set_upload_id("id");
  return record;
}

// A mutated file rarely gets past its checksum, so bytes without the magic are taken for a header,
// and sealed.
absl::Status LoadShares(std::string_view bytes) {
  std::string file(bytes);
  proto::SharesHeader header;
  if (!bytes.starts_with(server::kSharesMagic) && header.ParseFromString(file)) {
    file = server::Seal(server::kSharesMagic, header).value() + std::string(1024, 'w');
  }
  server::Budget memory(kModelMemoryBytes);
  return server::LoadShareFile(Scratch().Holding(file), 1, mpc::kTrio, Record(),
                               server::DefaultLimits(), memory)
      .status();
}

std::vector<std::string> ShareSeeds() {
  proto::SharesHeader header;
  header.set_party(1);
  header.set_name(Record().name());
  header.set_upload_id(Record().upload_id());
  header.mutable_seeds()->set_seed1(std::string(mpc::Key::kBytes, 's'));
  const graph::Model model = Scaler(2);
  *header.mutable_graph() = model.graph;
  const fs::path& path = Scratch().Fresh();
  server::ShareFileWriter writer = server::ShareFileWriter::Create(path, header).value();
  for (const Tensor& weight : model.weights) {
    writer.Append(std::string(weight.size() * sizeof(mpc::Word), 'w')).IgnoreError();
  }
  writer.Finish().value();
  return {proto::ReadSmallFile(path).value(), header.SerializeAsString()};
}

}  // namespace

std::span<const FuzzTarget> FuzzTargets() {
  static const std::vector<FuzzTarget> targets = [] {
    std::vector<FuzzTarget> all = {
        {"onnx", ImportOnnx, [] { return SmallCaseFiles(".onnx"); }},
        {"graph", CompileUpload, GraphSeeds},
        {"npy", [](std::string_view bytes) { return files::ParseNpy(bytes).status(); },
         [] { return SmallCaseFiles(".npy"); }},
        {"shares", LoadShares, ShareSeeds},
        PeerFramesTarget()};
    std::ranges::copy(ClientTargets(), std::back_inserter(all));
    return all;
  }();
  return targets;
}

}  // namespace tercet::testing
