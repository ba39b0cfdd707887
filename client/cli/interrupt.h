// Ctrl-C and SIGTERM.
#pragma once

#include <chrono>
#include <stop_token>

namespace tercet::cli {

// From now on the first signal stops `Interrupted()`, so that jobs are cancelled and local parties
// removed. A second one, or the end of the grace period, ends the process.
void CatchInterrupts();
std::stop_token Interrupted();
void SetInterruptGrace(std::chrono::seconds grace);

// Ends the process by the signal that it caught, if any, as shells expect.
void ExitIfInterrupted();

}  // namespace tercet::cli
