// A parsed command line, as plain data.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "client/files/image.h"
#include "client/files/table_layout.h"
#include "client/gateway/gateway.h"
#include "client/local/setup.h"
#include "tercet/client.h"

namespace tercet::cli {

enum class Format { kDefault, kNpy, kCsv, kJson };

struct ReadFlags {
  std::vector<std::string> columns;  // [INPUT=]A,B,C
  files::TableOptions table;
  files::ImageOptions image;
  int64_t batch_size = 0;
};

struct WriteFlags {
  std::filesystem::path folder;
  Format format = Format::kDefault;
  std::filesystem::path labels;
  int top = 0;
  std::filesystem::path report;
};

struct JointFlags {
  std::string job;
  std::vector<std::string> suppliers;   // CLIENT[=INPUT][[BEGIN:END]]
  std::vector<std::string> recipients;  // CLIENT[=OUTPUT,...]
  std::vector<std::string> shapes;      // OUTPUT=128x2
};

struct Options;
using Command = absl::Status (*)(const Options&);

// Each command reads the fields that its flags set.
struct Options {
  Command command = nullptr;

  std::filesystem::path path;  // The ONNX file, or the folder of `init` and `keygen`.
  std::string name;            // Of the deployed model, or of the identity.
  std::filesystem::path config;
  std::optional<double> timeout;

  ModelOptions model;
  std::vector<std::string> calibration;   // [INPUT=]FILE
  std::vector<std::string> column_names;  // [INPUT=]A,B,C
  std::vector<std::string> state;         // OUTPUT=INPUT

  std::vector<std::string> inputs;  // [INPUT=]FILE
  ReadFlags read;
  WriteFlags write;
  std::vector<std::string> fetch;
  std::string session;
  bool read_only = false;
  bool keep_good_rows = false;
  std::string version;
  double retry_seconds = 60;
  JointFlags joint;
  int repeat = 1;
  std::optional<double> tolerance;
  int threads = 0;
  std::string link = "loopback";
  int parties = 3;

  std::vector<std::string> shapes;  // [INPUT=]1x3x224x224
  bool json = false;
  bool dot = false;

  bool replace = false;
  std::vector<std::string> allow;
  bool allow_all = false;
  client::InitOptions init;
  gateway::Options gateway;
};

// Or the exit status, once help, the version or a usage error has been printed.
std::variant<Options, int> ParseArguments(int argc, char** argv);

}  // namespace tercet::cli
