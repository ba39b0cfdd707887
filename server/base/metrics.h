#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "mpc/channel/roles.h"

namespace tercet::server {

// A value that is read when it is scraped. Those of one name follow each other.
struct Reading {
  const char* name;
  const char* help;
  double value = 0;
  const char* label = nullptr;
  std::string label_value;
};

// Prometheus metrics. Thread-safe.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  // What was counted and these readings, in the text format.
  std::string Page(const std::vector<Reading>& readings) const;

  // `action` is such as "infer".
  void CountCall(const char* action, const absl::Status& outcome, double seconds);
  void CountFailedCheck();
  void CountQueueWait(double seconds);
  void CountTraffic(mpc::PartyId peer, int64_t sent_bytes, int64_t received_bytes, int64_t rounds);

 private:
  struct Families;

  std::unique_ptr<Families> families_;
};

// Such as "ok" or "resource_exhausted".
std::string OutcomeOf(const absl::Status& status);

double ResidentBytes();

}  // namespace tercet::server
