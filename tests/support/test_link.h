#pragma once

#include <cstdlib>

#include "graph/program/link_profile.h"
#include "mpc/channel/roles.h"

namespace tercet::testing {

inline constexpr graph::LinkProfile kSlowLink{10'000, 1'000'000'000};

// What in-process jobs are planned for. ctest runs the tests of results again for a slow link.
inline graph::LinkProfile TestLink() {
  const char* text = std::getenv("TERCET_TEST_LINK");
  return text == nullptr ? graph::LinkProfile{} : graph::ParseLinkProfile(text).value();
}

// Likewise, for four parties.
inline int TestParties() {
  const char* text = std::getenv("TERCET_TEST_PARTIES");
  return text == nullptr ? mpc::kTrio : std::stoi(text);
}

}  // namespace tercet::testing
