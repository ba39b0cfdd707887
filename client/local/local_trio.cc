#include "client/local/local_trio.h"

#include <algorithm>
#include <list>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "client/local/process.h"
#include "client/local/setup.h"
#include "mpc/base/status_macros.h"
#include "mpc/channel/roles.h"
#include "proto/disk/file.h"
#include "proto/identity/names.h"
#include "tercet/client.h"

namespace tercet::client {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds kStartTimeout{60};
constexpr std::chrono::milliseconds kPollInterval{5};
constexpr int kAttempts = 3;  // Another program may take a port between its choice and its use.

fs::path LogOf(const fs::path& folder, mpc::PartyId party) {
  return folder / absl::StrCat("party", party, ".log");
}

absl::Status AwaitReady(const fs::path& folder, std::list<Process>& parties) {
  ASSIGN_OR_RETURN(const Client owner, Client::Connect(folder / "owner" / "client.pbtxt"));
  const auto deadline = std::chrono::steady_clock::now() + kStartTimeout;
  while (true) {
    std::this_thread::sleep_for(kPollInterval);
    int index = 0;
    for (Process& party : parties) {
      if (party.HasExited()) {
        const std::string log = proto::ReadSmallFile(LogOf(folder, index)).value_or("");
        return absl::UnavailableError(absl::StrCat(
            "local party ", index, " exited: ", absl::StripTrailingAsciiWhitespace(log)));
      }
      ++index;
    }
    absl::Status ready;
    const std::vector<TrioStatus> trios = owner.Status();
    for (const PartyStatus& party : trios[0]) ready.Update(party.ready);
    if (ready.ok()) return ready;
    if (std::chrono::steady_clock::now() > deadline) {
      return absl::DeadlineExceededError(
          absl::StrCat("the local parties did not get ready: ", ready.message()));
    }
  }
}

}  // namespace

// The parties exit when `tether` ends, which only this process holds open. The janitor removes the
// folder when `in_use` ends, which this process and the parties hold open.
struct LocalTrio::Processes {
  absl::Status Start(const fs::path& folder, const LocalTrioOptions& options) {
    ASSIGN_OR_RETURN(tether, Lifeline::Create());
    ASSIGN_OR_RETURN(in_use, Lifeline::Create());
    ASSIGN_OR_RETURN(
        Process started,
        Process::Start({.arguments = {"/bin/sh", "-c", "read -r _; command -p rm -rf -- \"$1\"",
                                      "tercet-janitor", folder},
                        .input = in_use.read_end.number()}));
    janitor.emplace(std::move(started));
    RETURN_IF_ERROR(proto::MakeFolder(folder));
    std::error_code error;
    fs::permissions(folder, fs::perms::owner_all, error);

    InitOptions init{.threads = options.threads,
                     .clients = options.clients,
                     .link = options.link,
                     .parties = options.parties};
    ASSIGN_OR_RETURN(init.addresses, FreeAddresses(options.parties));
    RETURN_IF_ERROR(Init(folder, init));
    const fs::path program =
        options.party_program.empty()
            ? fs::read_symlink("/proc/self/exe", error).replace_filename("tercet-party")
            : options.party_program;
    for (const mpc::PartyId party : mpc::EveryParty(options.parties)) {
      const fs::path config = folder / absl::StrCat("party", party) / "party.pbtxt";
      ASSIGN_OR_RETURN(Process process,
                       Process::Start({.arguments = {program, "--config", config, "--tethered"},
                                       .input = tether.read_end.number(),
                                       .output = in_use.write_end.number(),
                                       .error_file = LogOf(folder, party)}));
      parties.push_back(std::move(process));
    }
    return AwaitReady(folder, parties);
  }

  Lifeline tether;
  Lifeline in_use;
  std::optional<Process> janitor;
  std::list<Process> parties;
};

LocalTrio::LocalTrio() : processes_(std::make_unique<Processes>()) {}

LocalTrio::~LocalTrio() {
  processes_->parties.clear();
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

absl::StatusOr<std::unique_ptr<LocalTrio>> LocalTrio::Start(const LocalTrioOptions& options) {
  RETURN_IF_ERROR(CheckParties(options.parties));
  std::error_code error;
  const fs::path temporary = fs::temp_directory_path(error);
  if (error) return absl::InvalidArgumentError("TMPDIR is not a folder");
  for (int attempt = 1;; ++attempt) {
    ASSIGN_OR_RETURN(const std::string id, proto::RandomId());
    std::unique_ptr<LocalTrio> trio(new LocalTrio);
    trio->folder_ = fs::absolute(temporary / ("tercet-" + absl::BytesToHexString(id)), error);
    const absl::Status started = trio->processes_->Start(trio->folder_, options);
    if (started.ok()) return trio;
    if (!absl::IsUnavailable(started) || attempt == kAttempts) return started;
  }
}

fs::path LocalTrio::config(const std::string& identity) const {
  return folder_ / identity / "client.pbtxt";
}

}  // namespace tercet::client
