#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "ingest/formats.h"
#include "ingest/round/logged_values.h"
#include "ingest/round/time_of_day_clock.h"
#include "ingest/text/csv_cells.h"
#include "ingest/text/headed_table.h"
#include "model/stats.h"

namespace gpuwhy::ingest {
namespace {

// How a GPU's tiles, or its engines of one kind, make one reading.
enum class Combine : uint8_t { Most, Sum, Mean };

struct Field {
  std::string_view start;  // of the heading, which may go on with an engine's number or a unit
  Metric metric;
  double scale = 1;
  Combine combine = Combine::Most;
};

constexpr auto kFields = std::to_array<Field>({
    {"gpu utilization", Metric::Utilization, 0.01},
    {"gpu power", Metric::Power, 1, Combine::Sum},
    {"gpu energy consumed", Metric::Energy, 1, Combine::Sum},
    {"gpu frequency", Metric::SmClock, 1e6},
    {"gpu core temperature", Metric::Temperature},
    {"gpu memory temperature", Metric::MemoryTemperature},
    {"gpu memory used", Metric::MemoryUsed, kMiB, Combine::Sum},
    {"gpu memory bandwidth utilization", Metric::DramActive, 0.01},
    {"pcie read", Metric::PcieRx, 1e3},
    {"pcie write", Metric::PcieTx, 1e3},
    {"compute engine", Metric::ComputeEngine, 0.01, Combine::Mean},
    {"render engine", Metric::RenderEngine, 0.01, Combine::Mean},
    {"copy engine", Metric::CopyEngine, 0.01, Combine::Mean},
    {"media engine group", Metric::VideoEngine, 0.01, Combine::Mean},
    {"encoder engine", Metric::Encoder, 0.01, Combine::Mean},
    {"decoder engine", Metric::Decoder, 0.01, Combine::Mean},
    {"throttle reason", Metric::ThrottlePowerCap},
});

constexpr std::string_view kMeanOfAllEngines = "average % utilization of all gpu engines";

bool is_header(std::string_view line) {
  if (!contains_any(line, {"eviceId", "eviceid", "EVICEID"})) return false;
  HeadedTable table;
  table.set_header(line);
  return table.column("timestamp") && table.column("deviceid") &&
         std::ranges::any_of(table.names(), [](std::string_view name) {
           return name == kMeanOfAllEngines || name.starts_with("gpu ") || contains(name, " engine");
         });
}

class Device {
 public:
  void add(const Field& field, std::string_view cell) {
    if (field.metric == Metric::ThrottlePowerCap) return add_throttle_reasons(with_plain_spaces(lowercase(cell)));
    const auto quantity = parse_quantity(cell, field.metric == Metric::SmClock);
    const auto value = quantity ? std::optional(quantity->number * field.scale) : std::nullopt;
    add(field.metric, value, field.combine);
    if (field.metric != Metric::ComputeEngine && field.metric != Metric::RenderEngine) return;
    // One engine of several counts in full, as in live readings.
    if (value <= 1.0) busiest_engine_ = larger(busiest_engine_, value);
  }

  void write(Observation& gpu) {
    // The render engine alone says nothing of a compute job.
    if (has(Metric::ComputeEngine) || has(Metric::Utilization))
      add(Metric::Utilization, busiest_engine_, Combine::Most);
    for (const auto& [metric, total] : totals_) {
      add_logged(gpu, metric, total.value && total.is_mean ? std::optional(*total.value / total.count) : total.value);
    }
  }

 private:
  struct Total {
    std::optional<double> value;
    int count = 0;
    bool is_mean = false;
  };

  bool has(Metric metric) const { return totals_.contains(metric) && totals_.at(metric).value; }

  void add(Metric metric, std::optional<double> value, Combine combine) {
    Total& total = totals_[metric];
    if (!value) return;
    total = {combine == Combine::Most ? larger(total.value, value) : total.value.value_or(0) + *value, total.count + 1,
             combine == Combine::Mean};
  }

  // "Average Power Excursion | Thermal Excursion", or in older files "AVE_PWR_CAP | THERMAL_LIMIT".
  void add_throttle_reasons(std::string_view text) {
    const bool power = contains_any(text, {"power excursion", "current excursion", "pwr_cap", "current_limit"});
    const bool heat = contains(text, "thermal");
    const bool known = power || heat || text == "not throttled";
    add(Metric::ThrottlePowerCap, known ? std::optional<double>(power) : std::nullopt, Combine::Most);
    add(Metric::ThrottleThermal, known ? std::optional<double>(heat) : std::nullopt, Combine::Most);
  }

  std::map<Metric, Total> totals_;
  std::optional<double> busiest_engine_;
};

class XpuSmiParser final : public LogParser {
 public:
  explicit XpuSmiParser(const LogOptions& options) : timestamps_(options.date_order) {}

  Result<bool> take(const Line& line) override {
    if (is_header(line.text)) return take_header(line.text);
    const bool fits = table_.split_row(line);
    if (!fits || table_.is_blank()) return table_.is_blank();
    const auto device = parse_id(cell_of("deviceid"));
    const std::string_view written = cell_of("timestamp");
    const auto time_of_day = parse_time_of_day(written);
    const auto stamp = time_of_day ? std::nullopt : timestamps_.parse(written);
    if (timestamps_.met_ambiguous_date())
      return fail("the date in '{}' could be day/month or month/day. Pass --date-order dmy or --date-order mdy.",
                  shortened(written, 40));
    if (!device || (!time_of_day && !stamp)) return false;

    const std::pair part(*device, parse_id(cell_of("tileid")).value_or(0));
    // Rows come in order, and a round whose first row is missing must not take in the next one's.
    if (parts_.contains(part) || (!parts_.empty() && !last_parts_.empty() && part == first_part_))
      end_round(time_of_day);
    if (parts_.empty()) {
      builder.time = stamp;
      builder.length = time_of_day ? clock_.advance(*time_of_day) : std::nullopt;
    }
    if (parts_.empty() && last_parts_.empty()) first_part_ = part;
    parts_.insert(part);
    if (parts_.size() > kMostGpus) return fail("there are more than {} GPUs", kMostGpus);
    Device& readings = devices_[*device];
    for (const auto& [column, field] : fields_) readings.add(*field, table_.cells()[column]);
    if (parts_ == last_parts_) end_round(std::nullopt);
    return true;
  }

  Result<> finish() override {
    end_round(std::nullopt);
    return {};
  }

  std::vector<std::string> notes() const override {
    std::vector<std::string> notes = table_.notes();
    if (clock_.breaks() > 0) {
      notes.push_back(
          sprint("The log's clock skips or jumps back {}. That time was left out.", counted(clock_.breaks(), "time")));
    }
    if (has_only_the_mean_) {
      notes.emplace_back(
          "The average of all engines was not used as utilization, since it can be low while the compute engine is "
          "fully busy. Add 22, the compute engines, to the -m list of xpu-smi dump.");
    }
    return notes;
  }

 private:
  bool take_header(std::string_view line) {
    table_.set_header(line);
    fields_.clear();
    bool has_utilization = false;
    for (size_t i = 0; i < table_.names().size(); ++i) {
      const auto* field =
          std::ranges::find_if(kFields, [&](const Field& any) { return table_.names()[i].starts_with(any.start); });
      if (field == kFields.end()) continue;
      fields_.emplace_back(i, field);
      has_utilization =
          has_utilization || field->metric == Metric::Utilization || field->metric == Metric::ComputeEngine;
    }
    has_only_the_mean_ = !has_utilization && table_.column(kMeanOfAllEngines);
    return true;
  }

  std::string_view cell_of(std::string_view name) const {
    const auto column = table_.column(name);
    return column ? table_.cells()[*column] : std::string_view();
  }

  void end_round(const std::optional<TimeOfDay>& next) {
    if (parts_.empty()) return;
    // The first round has only the second to go by.
    if (last_parts_.empty() && next) builder.length = std::min<Duration>(clock_.step_to(*next).value_or(0s), 1min);
    for (auto& [index, device] : std::exchange(devices_, {})) {
      Entity gpu{.kind = EntityKind::Gpu, .name = "Intel GPU", .index = index, .vendor = "intel"};
      gpu.id = gpu_id(gpu);
      device.write(builder.add(std::move(gpu)));
    }
    end_tick();
    // A round with a mangled row must not set the size of the next.
    if (parts_.size() >= last_parts_.size()) last_parts_ = parts_;
    parts_.clear();
  }

  TimestampParser timestamps_;
  TimeOfDayClock clock_;
  HeadedTable table_;
  std::vector<std::pair<size_t, const Field*>> fields_;
  std::map<int, Device> devices_;
  std::set<std::pair<int, int>> parts_;  // the devices and tiles in this round
  std::set<std::pair<int, int>> last_parts_;
  std::pair<int, int> first_part_;
  bool has_only_the_mean_ = false;
};

std::unique_ptr<LogParser> make_parser(const LogOptions& options) { return std::make_unique<XpuSmiParser>(options); }

}  // namespace

const LogFormat kXpuSmi{"xpu-smi-dump", "xpu-smi dump", is_header, make_parser};

}  // namespace gpuwhy::ingest
