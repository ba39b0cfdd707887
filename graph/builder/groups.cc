// Maxima by groups. All pairs in a group are compared at once, and the one entry that has lost to
// none is kept, so that a level of 2 to 4 rounds can do the work of five levels of neighbours.
#include <bit>

#include "graph/builder/builder_internal.h"

namespace tercet::graph {
namespace {

using Kind = mpc::Multiply::Kind;

constexpr int64_t kLargestGroup = 1 << mpc::Multiply::kMostIsZeroBits;
// Holds a count of losses while it is added up.
constexpr int kCountBits = 10;
// Lists of pairs are public tensors.
constexpr int64_t kLongestAxis = 1 << 20;

struct GroupLevel {
  int64_t size = 0;  // 0 compares neighbours instead.
  bool by_trees = false;
  double seconds = 0;  // With all the levels that follow.
};

// Finds the quickest levels for an axis of any length.
class GroupPlanner {
 public:
  GroupPlanner(const Prices& prices, int64_t lanes, int bits, int members,
               const std::optional<mpc::Tree>& step)
      : round_(prices.round()), lanes_(static_cast<double>(lanes)), members_(members) {
    const auto line = [&](const auto& protocol) {
      constexpr int64_t kMany = 1 << 10;
      const mpc::ProtocolCost cost = protocol.Cost(kMany);
      const double fixed = cost.rounds * round_;
      return Line{fixed, (prices.Of(cost) - fixed) / kMany};
    };
    for (const mpc::Joins joins : mpc::kEveryJoins)
      signs_.push_back(line(mpc::IsNegative{.bits = bits, .joins = joins}));
    if (step) tree_ = line(*step);
    select_ = line(mpc::Select{bits});
    inject_ = line(mpc::Inject{kCountBits});
    for (int width = 1; width <= mpc::Multiply::kMostIsZeroBits; ++width)
      picks_.push_back(
          line(mpc::Multiply{{{Kind::kIsZero, width}, {Kind::kNumber, bits}}, 0, bits}));
  }

  GroupLevel First(int64_t length) {
    if (length <= 1) return {};
    if (const auto found = plans_.find(length); found != plans_.end()) return found->second;
    const double entries = lanes_ * static_cast<double>(length);
    GroupLevel best{.seconds = Signs(entries / 2) + select_.At(members_ * entries / 2) +
                               First((length + 1) / 2).seconds};
    for (int64_t size = 2; size <= std::min(length, kLargestGroup); ++size) {
      const double pairs = entries * static_cast<double>(size - 1) / 2;
      const double rest = picks_[std::bit_width<uint64_t>(size - 1) - 1].At(members_ * entries) +
                          select_.At(members_ * entries / static_cast<double>(size)) +
                          First((length + size - 1) / size).seconds;
      const GroupLevel by_signs{size, false, Signs(pairs) + inject_.At(pairs) + rest},
          by_trees{size, true, tree_.At(pairs) + inject_.At(entries) + rest};
      for (const GroupLevel& level : {by_signs, by_trees}) {
        if (level.seconds < best.seconds) best = level;
      }
    }
    return plans_[length] = best;
  }

 private:
  struct Line {
    double fixed = INFINITY, each = 0;
    double At(double count) const { return fixed + each * count; }
  };

  double Signs(double count) const {
    double least = INFINITY;
    for (const Line& sign : signs_) least = std::min(least, sign.At(count));
    return least;
  }

  const double round_, lanes_, members_;
  std::vector<Line> signs_, picks_;
  Line tree_, select_, inject_;
  absl::flat_hash_map<int64_t, GroupLevel> plans_;
};

// Along an axis: each entry's group, and all pairs within a group.
struct Pairing {
  Pairing(int64_t length, int64_t size, bool last_of_ties) : times_second(length) {
    for (int64_t later = 0; later < length; ++later) {
      groups.push_back(later / size);
      for (int64_t earlier = later / size * size; earlier < later; ++earlier) {
        first.push_back(last_of_ties ? later : earlier);
        ++times_second[second.emplace_back(last_of_ties ? earlier : later)];
      }
    }
  }

  std::vector<int64_t> groups;
  std::vector<int64_t> first, second;  // The first wins a tie.
  std::vector<double> times_second;
};

}  // namespace

std::optional<std::vector<Value>> Builder::BestOfGroups(std::span<const Value> team,
                                                        const Contest& contest) {
  const auto is_plain = [&](const Value& x) {
    return x.mask() == nullptr && !x.is_ordered_float() && !Tape::IsTracked(x) && x.type() != kBool;
  };
  const std::optional<int> at = AdmitAxis(team[0], contest.axis);
  if (!saves_rounds() || team[0].is_public() || !std::ranges::all_of(team, is_plain) ||
      team[0].dim(*at) > kLongestAxis) {
    return std::nullopt;
  }
  const Value keys = Widened(team[0], 2);
  const int64_t length = keys.dim(*at);
  const int scale = keys.secret()->scale, bits = keys.secret()->width() + 1;
  if (bits >= kRingBits) return std::nullopt;
  const double unit = std::ldexp(1, -scale);
  const Course step{
      {Course::Level(-INFINITY, -unit / 2, 1), Course::Level(-unit / 2, INFINITY, 0)}, 0, 1};
  std::optional<mpc::Tree> tree;
  if (may_walk()) tree = FitTree(step, unit, 2 * Bound(keys), bits);
  if (tree) tree->bits = kCountBits;
  const GroupLevel level = GroupPlanner(*circuit_->prices(), keys.size() / length, bits,
                                        static_cast<int>(team.size()), tree)
                               .First(length);
  if (level.size == 0) return std::nullopt;

  const Pairing pairing(length, level.size, contest.last_of_ties);
  const ScopedFormat proved(*this, Format::Proved(scale, 2 * Bound(keys)));
  const Value compared = Cast(level.by_trees ? Widened(keys, bits) : keys, DataType::kFloat64);
  Value first = Take(compared, *at, pairing.first), second = Take(compared, *at, pairing.second);
  if (contest.smallest) std::swap(first, second);
  Value first_loses;
  if (level.by_trees) {
    const Value gap = Sub(first, second);
    if (!ok()) return std::nullopt;
    first_loses = TreeResult(*tree, {circuit_->Masked(*gap.secret(), bits).slot}, step, kCountBits,
                             gap.shape());
  } else {
    first_loses = Cast(Widened(Below(first, second), kCountBits), DataType::kFloat32);
  }

  set_format(Format::Proved(0, static_cast<double>(level.size - 1)));
  Shape along(keys.rank(), 1);
  along[*at] = length;
  const Value as_first = Spread(first_loses, *at, pairing.first, length);
  const Value wins_as_second = Spread(first_loses, *at, pairing.second, length);
  const Value losses = Add(Sub(as_first, wins_as_second),
                           MakePublic(pairing.times_second, along, DataType::kFloat32));
  std::vector<Value> winners;
  for (const Value& member : team) {
    if (!ok()) return std::nullopt;
    const Value entries = Widened(member, 2);
    const Gates::Factor entry = FactorOf(entries, keys.shape());
    const Gates::Factor unbeaten{*losses.secret(), InOrder(keys.size()), Kind::kIsZero};
    std::optional<Secret> picked = fixed_.gates().Product(
        std::array{unbeaten, entry}, {keys.size(), entry.x.scale, entry.x.bound, entry.x.bound});
    if (!picked) return std::nullopt;
    Shape shape = keys.shape();
    shape[*at] = pairing.groups.back() + 1;
    const step::Spread by_group{AxisOf(shape, *at),
                                std::make_shared<const std::vector<int64_t>>(pairing.groups)};
    picked->slot = circuit_->Emit(by_group, {picked->slot}, mpc::Form::kSum, ElementCount(shape));
    winners.push_back(WithCoverOfAny(MakeSecret(*picked, shape, member.type()), {&entries, 1}));
  }
  return winners;
}

}  // namespace tercet::graph
