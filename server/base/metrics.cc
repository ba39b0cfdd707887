#include "server/base/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>
#include <unistd.h>

#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "mpc/channel/failed_check.h"

namespace tercet::server {
namespace {

using Counters = prometheus::Family<prometheus::Counter>;
using Histograms = prometheus::Family<prometheus::Histogram>;

const prometheus::Histogram::BucketBoundaries kSeconds = {0.001, 0.003, 0.01, 0.03, 0.1, 0.3,
                                                          1,     3,     10,   30,   100, 300};

}  // namespace

struct Metrics::Families {
  Counters& Counter(const char* name, const char* help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
  }
  Histograms& Histogram(const char* name, const char* help) {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(registry);
  }

  prometheus::Registry registry;
  Counters& jobs = Counter("tercet_jobs_total", "Calls that ended, by action and outcome");
  Histograms& latency = Histogram("tercet_job_seconds", "Duration of calls that succeeded");
  prometheus::Histogram& queue_wait =
      Histogram("tercet_queue_wait_seconds", "Time that jobs waited to run").Add({}, kSeconds);
  prometheus::Counter& failed_checks =
      Counter("tercet_failed_checks_total", "Calls in which this party found a difference").Add({});
  Counters& sent = Counter("tercet_peer_sent_bytes_total", "Payload sent to a peer");
  Counters& received = Counter("tercet_peer_received_bytes_total", "Payload received from a peer");
  Counters& rounds = Counter("tercet_peer_rounds_total", "Exchanges with the other evaluator");
};

Metrics::Metrics() : families_(std::make_unique<Families>()) {}
Metrics::~Metrics() = default;

std::string Metrics::Page(const std::vector<Reading>& readings) const {
  std::vector<prometheus::MetricFamily> families = families_->registry.Collect();
  for (const Reading& reading : readings) {
    if (families.empty() || families.back().name != reading.name) {
      families.push_back({reading.name, reading.help, prometheus::MetricType::Gauge});
    }
    prometheus::ClientMetric& metric = families.back().metric.emplace_back();
    metric.gauge.value = reading.value;
    if (reading.label) metric.label.push_back({reading.label, reading.label_value});
  }
  return prometheus::TextSerializer().Serialize(families);
}

void Metrics::CountCall(const char* action, const absl::Status& outcome, double seconds) {
  families_->jobs.Add({{"action", action}, {"outcome", OutcomeOf(outcome)}}).Increment();
  if (outcome.ok()) families_->latency.Add({{"action", action}}, kSeconds).Observe(seconds);
}

void Metrics::CountFailedCheck() { families_->failed_checks.Increment(); }

void Metrics::CountQueueWait(double seconds) { families_->queue_wait.Observe(seconds); }

void Metrics::CountTraffic(mpc::PartyId peer, int64_t sent_bytes, int64_t received_bytes,
                           int64_t rounds) {
  const prometheus::Labels labels = {{"peer", absl::StrCat(peer)}};
  families_->sent.Add(labels).Increment(static_cast<double>(sent_bytes));
  families_->received.Add(labels).Increment(static_cast<double>(received_bytes));
  families_->rounds.Add(labels).Increment(static_cast<double>(rounds));
}

std::string OutcomeOf(const absl::Status& status) {
  if (mpc::IsFailedCheck(status)) return "failed_check";
  return absl::AsciiStrToLower(absl::StatusCodeToString(status.code()));
}

double ResidentBytes() {
  double size = 0;
  double resident_pages = 0;
  std::ifstream("/proc/self/statm") >> size >> resident_pages;
  return resident_pages * getpagesize();
}

}  // namespace tercet::server
