// tercet-party: one of the three or four servers.
#include <grpc/support/log.h>
#include <malloc.h>
#include <sys/stat.h>
#include <unistd.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <csignal>
#include <iostream>
#include <thread>

#include "absl/synchronization/mutex.h"
#include "mpc/base/process.h"
#include "server/base/log.h"
#include "server/peers/peers.h"
#include "server/rpc/server.h"

namespace tercet::server {
namespace {

struct Flags {
  std::string config;
  std::string data;
  bool probe = false;
  bool tethered = false;
};

void TuneProcess() {
  umask(0077);
  // Frames come and go by the thousand: keep their pages, which cost more to fault in than to fill.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  // Calls land on any thread, so with the default of eight a core, one arena after another grows to
  // hold a whole burst, and resident memory creeps up.
  mallopt(M_ARENA_MAX, mpc::UsableCores() / 4 + 1);
  // Debian's Abseil checks every lock of gRPC's for cycles.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  gpr_set_log_function([](gpr_log_func_args* line) {
    LogWarning("grpc", {{"error", line->message}});
  });
  // Both become errors of the write that caused them.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

void ExitWhenInputCloses() {
  std::thread([] {
    char ignored = 0;
    while (TEMP_FAILURE_RETRY(read(STDIN_FILENO, &ignored, 1)) > 0) {
    }
    _exit(0);
  }).detach();
}

absl::Status Run(const Flags& flags) {
  // Blocked before any thread starts, so that only sigwait sees them.
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) sigaddset(&signals, signal);
  if (!flags.probe) pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  if (flags.tethered) ExitWhenInputCloses();

  RETURN_IF_ERROR(mpc::ForbidCoreDumps());
  ASSIGN_OR_RETURN(Settings settings,
                   ReadSettings(flags.config, flags.probe ? Identities::kSkip : Identities::kRead));
  if (flags.probe) return ProbeParty(settings);
  if (!flags.data.empty()) settings.data = flags.data;
  const LogFields started = {{"party", int64_t{settings.party}},
                             {"listen", settings.listen},
                             {"release", TERCET_VERSION},
                             {"certificate", settings.credentials.certificate.fingerprint}};
  ASSIGN_OR_RETURN(const std::unique_ptr<Server> server, Server::Start(std::move(settings)));
  LogInfo("listening", started);

  for (int signal = 0; sigwait(&signals, &signal) == 0 && signal == SIGHUP;) {
    server->ReloadIdentities(ReadSettings(flags.config));
  }
  LogInfo("draining");
  server->Drain();
  return absl::OkStatus();
}

}  // namespace
}  // namespace tercet::server

int main(int argc, char** argv) {
  tercet::server::Flags flags;
  CLI::App app("One of Tercet's three or four parties.", "tercet-party");
  app.set_version_flag("--version", "tercet-party " TERCET_VERSION);
  app.add_option("--config", flags.config, "This party's party.pbtxt")->required();
  app.add_option("--data", flags.data, "Where to store shares, in place of the config's `data`");
  app.add_flag("--probe", flags.probe, "Exit 0 if the party of this config is running and ready");
  app.add_flag("--tethered", flags.tethered, "Exit when standard input closes")->group("");
  app.footer(
      "SIGHUP reloads the config's identities. SIGTERM lets running jobs end, then exits.\n\n"
      "Example:\n  tercet init trial\n  tercet-party --config trial/party0/party.pbtxt");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }

  tercet::server::TuneProcess();
  const absl::Status status = tercet::server::Run(flags);
  if (status.ok()) return 0;
  std::cerr << "tercet-party: " << status.message() << "\n";
  return absl::IsInvalidArgument(status) ? 2 : 1;
}
