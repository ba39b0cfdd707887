#include "client/cli/interrupt.h"

#include <semaphore.h>

#include <atomic>
#include <csignal>
#include <thread>

namespace tercet::cli {
namespace {

sem_t signalled;
std::atomic<int> caught = 0;
std::atomic<std::chrono::seconds> grace_period = std::chrono::seconds(2);

std::stop_source& Source() {
  static auto& source = *new std::stop_source;  // The watching thread outlives main.
  return source;
}

}  // namespace

void CatchInterrupts() {
  sem_init(&signalled, 0, 0);
  struct sigaction action = {};
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  action.sa_handler = [](int signal) {
    caught = signal;
    sem_post(&signalled);
  };
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  std::thread([] {
    while (sem_wait(&signalled) != 0) continue;
    Source().request_stop();
    std::this_thread::sleep_for(grace_period.load());
    ExitIfInterrupted();
  }).detach();
}

std::stop_token Interrupted() { return Source().get_token(); }

void SetInterruptGrace(std::chrono::seconds grace) { grace_period = grace; }

void ExitIfInterrupted() {
  if (caught != 0) std::raise(caught);
}

}  // namespace tercet::cli
