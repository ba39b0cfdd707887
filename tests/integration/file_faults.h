#pragma once

#include <atomic>

namespace tercet::testing {

// Shared, through the file that TERCET_FILE_FAULTS names, between a test and a party that has
// preloaded file_faults.cc. The party's operation on its stored models that brings `countdown` to 0
// fails as on a full disk, or kills the party.
struct FileFault {
  std::atomic<int> countdown;
  std::atomic<bool> kills;
};

}  // namespace tercet::testing
