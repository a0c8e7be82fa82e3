#include "ingest/round/plausible.h"

#include <limits>

#include "base/text.h"
#include "base/units.h"
#include "model/entity_lookup.h"
#include "model/gpu_models.h"
#include "model/stats.h"

namespace gpuwhy::ingest {
namespace {

constexpr double kOverLimit = 2;       // real bursts reach about 1.2 times the limit
constexpr double kLaptopWatts = 175;   // the most that any is allowed
constexpr double kLeastSpike = 300;    // watts
constexpr double kOverNeighbours = 6;  // a data-centre GPU with a context goes from idle to full by less
constexpr double kOverEarlier = 2;
constexpr int kMostSpikeReadings = 3;
constexpr Duration kLongestSpike = 3s;

Reading* power_in(Observation& gpu) {
  const auto found = std::ranges::find(gpu.readings, Metric::Power, &Reading::metric);
  return found != gpu.readings.end() && found->present() ? &*found : nullptr;
}

// The highest, since a limit that has just been lowered lags.
std::optional<double> limit_of(const Observation& gpu) {
  const auto rated = is_laptop_product(gpu.entity->name) ? kLaptopWatts : rated_watts(gpu.entity->name);
  const auto limit = std::max({gpu.value(Metric::PowerLimit), gpu.value(Metric::PowerDefaultLimit), rated});
  return limit > 0.0 ? limit : std::nullopt;
}

class SpikeFilter final : public WrappedSource {
 public:
  using WrappedSource::WrappedSource;

  std::vector<std::string> notes() const override {
    std::vector<std::string> notes = WrappedSource::notes();
    if (spikes_ > 0)
      notes.push_back(sprint("Left out {}. The first is {}.", counted(spikes_, "impossible power reading"), first_));
    return notes;
  }

  Result<std::optional<Sample>> next() override {
    auto sample = ahead_ ? std::move(*std::exchange(ahead_, std::nullopt)) : WrappedSource::next();
    if (!sample || !*sample) return sample;
    size_t position = 0;
    for (Observation& gpu : (*sample)->observations) {
      Reading* power = power_in(gpu);
      if (power == nullptr) continue;
      Past& past = lookup_.find(pasts_, position++, gpu.entity);
      if (power->value > kOverEarlier * past.highest && is_spike(gpu, power->value, past)) {
        // One that lasts is a faulty sensor, which the engine must see.
        past.spike_length += (*sample)->span;
        if (++past.spike_readings > kMostSpikeReadings && past.spike_length > kLongestSpike) continue;
        if (spikes_++ == 0)
          first_ = sprint("{:.0f} W on {}, at {}", power->value, gpu_label(*gpu.entity),
                          describe_time((*sample)->time, info().time_base));
        leave_out(gpu, power->value);
        continue;
      }
      past = {power->value, std::max(past.highest, power->value)};
    }
    return sample;
  }

 private:
  struct Past {
    std::optional<double> latest;
    double highest = 0;
    int spike_readings = 0;  // in a row
    Duration spike_length{};
  };

  static void leave_out(Observation& gpu, double watts) {
    for (Reading& reading : gpu.readings) {
      if (reading.value == watts && gpuwhy::info(reading.metric).name.ends_with("_watts"))
        reading.absence = Absence::Failed;
    }
  }

  // It looks ahead only for a suspect, so a log that is still being written is not held up.
  bool is_spike(const Observation& gpu, double watts, const Past& past) {
    if (const auto limit = limit_of(gpu)) return watts > kOverLimit * *limit;
    const auto is_far_below = [&](std::optional<double> other) { return below(other, watts / kOverNeighbours); };
    if (watts < kLeastSpike || (past.latest && !is_far_below(past.latest))) return false;
    if (!ahead_) ahead_ = WrappedSource::next();
    const Observation* later = *ahead_ && **ahead_ ? (**ahead_)->find(gpu.entity->id) : nullptr;
    return later != nullptr && is_far_below(later->value(Metric::Power));
  }

  std::optional<Result<std::optional<Sample>>> ahead_;
  std::map<std::string, Past> pasts_;
  EntityLookup<Past> lookup_;
  int spikes_ = 0;
  std::string first_;
};

}  // namespace

std::pair<double, double> possible_range(Metric metric) {
  constexpr double kAny = std::numeric_limits<double>::max();
  const std::string_view name = info(metric).name;
  if (metric == Metric::TemperatureHeadroom) return {-kAny, kAny};
  if (name.ends_with("_celsius")) return {-99, 199};
  if (name.ends_with("_watts")) return {0, 10'000};
  // A fan can be driven past its nominal top speed.
  return {0, !name.ends_with("_ratio") ? kAny : metric == Metric::Fan ? 2 : 1};
}

std::unique_ptr<Source> without_power_spikes(std::unique_ptr<Source> source) {
  return std::make_unique<SpikeFilter>(std::move(source));
}

}  // namespace gpuwhy::ingest
