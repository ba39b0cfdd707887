#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace tercet::client {

struct LocalTrioOptions {
  // By default, the `tercet-party` beside the running program.
  std::filesystem::path party_program;
  // For each party's kernels; 0 leaves it to the party.
  int threads = 0;
  std::vector<std::string> clients = {"client"};
  // What they plan for. It shapes no traffic.
  std::string link = "loopback";
  int parties = 3;
};

// Three or four `tercet-party` processes on free loopback ports, with throwaway keys. They and
// their files go away with this object, or a moment after this process if it is killed. They are
// outside its process group, so Ctrl-C does not reach them.
class LocalTrio {
 public:
  // Returns once all are ready.
  static absl::StatusOr<std::unique_ptr<LocalTrio>> Start(const LocalTrioOptions& options = {});
  ~LocalTrio();

  // The client.pbtxt of "owner", who may also query, or of one of the clients.
  std::filesystem::path config(const std::string& identity) const;

 private:
  struct Processes;

  LocalTrio();

  std::filesystem::path folder_;
  std::unique_ptr<Processes> processes_;
};

}  // namespace tercet::client
