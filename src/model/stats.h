#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

namespace gpuwhy::inline model {

// A time-weighted summary of one quantity. Merging two gives the summary of both.
struct Stat {
  double seconds = 0;
  double sum = 0;  // of value x seconds; for a rate, the total amount
  double sum_of_squares = 0;
  double min = 0;
  double max = 0;
  double last = 0;
  uint64_t count = 0;

  // A value that covers no time still counts when it is all there is, as in a snapshot.
  static Stat of(double value, double seconds) {
    const double weight = std::max(seconds, 1e-9);
    return {weight, value * weight, value * value * weight, value, value, value, 1};
  }

  void merge(const Stat& later) {
    if (count == 0) {
      *this = later;
    } else {
      extend(later);
    }
  }

  // The same, for one that is not empty.
  [[gnu::always_inline]] void extend(const Stat& later) {
    min = std::min(min, later.min);
    max = std::max(max, later.max);
    seconds += later.seconds;
    sum += later.sum;
    sum_of_squares += later.sum_of_squares;
    last = later.last;
    count += later.count;
  }

  double mean() const { return min == max ? min : std::clamp(sum / seconds, min, max); }
  double deviation() const { return std::sqrt(std::max(0.0, sum_of_squares / seconds - mean() * mean())); }
};

// Stats by an enumeration that ends in Count. Sparse, since most sources have few of the keys. A key with no values
// has no Stat, and every accessor then gives nothing: absent is never zero.
template <typename Key>
class StatSet {
 public:
  struct Entry {
    Key key;
    Stat stat;
  };

  [[gnu::always_inline]] void add(Key key, double value, double seconds) { merge(key, Stat::of(value, seconds)); }

  void merge(const StatSet& later) {
    if (empty()) {
      *this = later;
      return;
    }
    // Consecutive windows of one source nearly always have the same keys in the same order.
    if (slots_ == later.slots_) {
      const Entry* from = later.entries_.data();
      for (Entry& entry : entries_) entry.stat.extend((from++)->stat);
      return;
    }
    for (const Entry& entry : later.entries_) merge(entry.key, entry.stat);
  }

  // For values that stand for more readings than they are.
  void set_count(Key key, uint64_t count) {
    if (const uint8_t slot = slots_[static_cast<size_t>(key)]; slot != 0 && count > 0)
      entries_[slot - 1].stat.count = count;
  }

  void reserve(size_t count) { entries_.reserve(count); }

  // Empties it, and keeps its memory.
  void clear() {
    slots_.fill(0);
    entries_.clear();
  }

  const Stat* find(Key key) const {
    const uint8_t slot = slots_[static_cast<size_t>(key)];
    return slot == 0 ? nullptr : &entries_[slot - 1].stat;
  }

  bool has(Key key) const { return find(key) != nullptr; }
  bool empty() const { return entries_.empty(); }
  size_t size() const { return entries_.size(); }
  std::optional<double> mean(Key key) const {
    const Stat* stat = find(key);
    return stat != nullptr ? std::optional(stat->mean()) : std::nullopt;
  }
  std::optional<double> min(Key key) const { return field(key, &Stat::min); }
  std::optional<double> max(Key key) const { return field(key, &Stat::max); }
  std::optional<double> last(Key key) const { return field(key, &Stat::last); }
  std::optional<double> sum(Key key) const { return field(key, &Stat::sum); }

 private:
  static_assert(static_cast<size_t>(Key::Count) < 255);

  std::optional<double> field(Key key, double Stat::* member) const {
    const Stat* stat = find(key);
    return stat != nullptr ? std::optional(stat->*member) : std::nullopt;
  }

  // Reading a log is mostly this.
  [[gnu::always_inline]] void merge(Key key, const Stat& later) {
    if (const uint8_t slot = slots_[static_cast<size_t>(key)]; slot != 0) {
      entries_[slot - 1].stat.extend(later);
      return;
    }
    if (entries_.size() == entries_.capacity()) [[unlikely]]
      grow();
    if (entries_.size() == entries_.capacity()) __builtin_unreachable();  // so that `later` can stay in registers
    entries_.push_back({key, later});
    slots_[static_cast<size_t>(key)] = static_cast<uint8_t>(entries_.size());
  }

  // In small steps, since a watch keeps hundreds of sets.
  [[gnu::noinline]] void grow() { entries_.reserve(entries_.size() + 8); }

  std::array<uint8_t, static_cast<size_t>(Key::Count)> slots_{};  // position in entries_ plus one
  std::vector<Entry> entries_;
};

// Comparisons that hold only for a value that is there. A bare `optional < x` is true for an absent one.
inline bool at_least(std::optional<double> value, double bound) { return value && *value >= bound; }
inline bool below(std::optional<double> value, double bound) { return value && *value < bound; }

inline std::optional<double> larger(std::optional<double> a, std::optional<double> b) { return std::max(a, b); }

inline std::optional<double> ratio(std::optional<double> part, std::optional<double> whole) {
  if (!part || !whole || *whole <= 0) return std::nullopt;
  return *part / *whole;
}

inline std::optional<double> median(std::vector<double> values) {
  if (values.empty()) return std::nullopt;
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace gpuwhy::inline model
