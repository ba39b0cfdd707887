#include "graph/program/digest.h"

#include <bit>

#include "graph/program/fields.h"
#include "mpc/base/sha256.h"

namespace tercet::graph {
namespace {

// Raise this whenever a protocol's messages or draws change, so that parties on either side of the
// change refuse to compute together.
constexpr int kProtocolRevision = 2;

class Hasher {
 public:
  template <typename... Parts>
  void Add(const Parts&... parts) {
    (One(parts), ...);
  }

  absl::StatusOr<std::string> Finish() { return hash_.Finish(); }

 private:
  template <typename T>
  requires std::is_integral_v<T> || std::is_enum_v<T>
  void One(T value) {
    const auto wide = static_cast<int64_t>(value);
    hash_.Update({reinterpret_cast<const char*>(&wide), sizeof(wide)});
  }
  template <typename T>
  void One(const std::vector<T>& items) {
    One(items.size());
    if constexpr (std::is_integral_v<T>) {
      hash_.Update({reinterpret_cast<const char*>(items.data()), items.size() * sizeof(T)});
    } else {
      for (const T& item : items) One(item);
    }
  }
  template <size_t kSize>
  void One(const std::array<int64_t, kSize>& items) {
    hash_.Update({reinterpret_cast<const char*>(items.data()), sizeof(items)});
  }
  template <typename... Cases>
  void One(const std::variant<Cases...>& choice) {
    One(choice.index());
    std::visit([this](const auto& chosen) { this->One(chosen); }, choice);
  }

  template <typename T>
  void One(const std::shared_ptr<T>& shared) {
    One(*shared);
  }
  template <typename T>
  requires std::is_aggregate_v<T>
  void One(const T& object) {
    VisitFields(object, [this](const auto&... fields) { this->Add(fields...); });
  }

  void One(const Slot& slot) { Add(slot.form, slot.size); }
  // Names and origins change nothing that is computed.
  void One(const Step& s) { Add(s.operation, s.inputs, s.output); }
  void One(const Port& p) {
    Add(p.slot, p.shape, p.encoding.scale, p.encoding.width, p.state_of.empty());
  }
  // The padding after each axis follows from the output's size.
  void One(const mpc::ConvShape& shape) {
    const auto& [batch, groups, channels, filters, input, kernel, output, window] = shape;
    const auto& [stride, dilation, pad_before, pad_after] = window;
    Add(batch, groups, channels, filters, input, kernel, output, stride, dilation, pad_before);
  }

  mpc::Sha256 hash_;
};

}  // namespace

absl::StatusOr<std::string> Digest(const Program& program) {
  Hasher hasher;
  hasher.Add(kProtocolRevision, program.slots, program.steps, program.inputs, program.weights,
             program.outputs, program.plan.actions);
  if (program.parties != mpc::kTrio) hasher.Add(program.parties);
  if (program.flag) hasher.Add(program.flag->slot);
  for (const auto& [tensor, slot] : program.kept) {
    hasher.Add(tensor.secret ? slot : -1);
    // The next program takes these for shares, so the parties must have the very same.
    for (const double value : tensor.values) hasher.Add(std::bit_cast<int64_t>(value));
  }
  return hasher.Finish();
}

}  // namespace tercet::graph
