#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"
#include "ingest/formats.h"
#include "ingest/gpu_z/gpu_z_columns.h"
#include "ingest/round/logged_values.h"
#include "ingest/text/csv_cells.h"
#include "ingest/text/headed_table.h"

// GPU-Z's sensor log. It follows one GPU, and writes a new header each time that logging starts.
namespace gpuwhy::ingest {
namespace {

// NVAPI's performance policies, as GPU-Z's author lists them. 4 and 8 are limits of voltage, which a GPU at its full
// clock always meets.
constexpr auto kPerfCapBits = std::to_array<std::pair<int, Metric>>({{1, Metric::ThrottlePowerCap},
                                                                     {2, Metric::ThrottleThermal},
                                                                     {16, Metric::ThrottleIdle},
                                                                     {32, Metric::ThrottleSyncBoost}});

// After a crash, Windows leaves NULs in place of what it had not written, and the log goes on behind them.
std::vector<std::string_view> pieces_of(std::string_view line) {
  std::vector<std::string_view> pieces;
  for (size_t at = line.find_first_not_of('\0'); at != std::string_view::npos; at = line.find_first_not_of('\0')) {
    line.remove_prefix(at);
    pieces.push_back(line.substr(0, line.find('\0')));
    line.remove_prefix(pieces.back().size());
  }
  return pieces;
}

bool is_header(std::string_view line) {
  if (!contains(line, "]") || !contains_any(line, {"Date", "date", "DATE"})) return false;
  HeadedTable table;
  table.set_header(line);
  const auto& names = table.names();
  // Other programs' tables have some of the same names, but neither its padding nor a unit on every column.
  const auto could_be_its = [](const std::string& name) {
    return name.empty() || name == "date" || name.ends_with(']');
  };
  const auto is_its_clock = [](const std::string& name) {
    return is_one_of(name, {"gpu clock [mhz]", "gpu core clock [mhz]"});
  };
  return table.column("date") && !gpu_z_layout(names).columns.empty() &&
         (contains(line, "] ,") ||
          (std::ranges::all_of(names, could_be_its) && std::ranges::any_of(names, is_its_clock)));
}

bool marks(std::string_view line) { return contains(line, "]") && std::ranges::any_of(pieces_of(line), is_header); }

class GpuZParser final : public LogParser {
 public:
  explicit GpuZParser(const LogOptions& options) : timestamps_(options.date_order) {}

  Result<bool> take(const Line& line) override {
    const std::vector<std::string_view> pieces = pieces_of(line.text);
    bool taken = pieces.empty();
    for (size_t i = 0; i < pieces.size(); ++i) {
      const auto piece = take_piece({pieces[i], line.number, line.terminated && i + 1 == pieces.size()});
      if (!piece) return piece;
      taken = taken || *piece;
    }
    return taken;
  }

  Result<> finish() override { return {}; }

  std::vector<std::string> notes() const override {
    std::vector<std::string> notes = table_.notes();
    if (has_chip_power_)
      notes.emplace_back("The power reading is for the GPU chip alone, without its memory and the board.");
    if (tdp_) {
      notes.push_back(
          sprint("The default power limit, about {:.0f} W, is calculated from the watts and the % TDP.", *tdp_));
    } else if (peak_share_ > 0) {
      notes.push_back(sprint(
          "The log gives the board's power only as a share of its TDP, up to {:.0f}%, which the verdict does not use.",
          peak_share_));
    }
    return notes;
  }

 private:
  Result<bool> take_piece(const Line& line) {
    if (is_header(line.text)) {
      take_header(line.text);
      return true;
    }
    if (!table_.split_row(line)) return table_.is_blank();
    builder.time = timestamps_.parse(table_.cells()[date_column_]);
    if (timestamps_.met_ambiguous_date()) return refuse_ambiguous_date(table_.cells()[date_column_]);
    if (!builder.time) return table_.is_blank();
    Observation& gpu = builder.append({gpu_});
    for (const GpuZLayout::Column& column : layout_.columns) add_logged(gpu, column.metric, value_of(column));
    if (layout_.share_of_tdp) add_tdp(gpu, number_at(*layout_.share_of_tdp));
    if (layout_.perf_cap) add_reasons(gpu, parse_id(table_.cells()[*layout_.perf_cap]));
    // A laptop's log may turn from one of its GPUs to the other, and the first is not lost then.
    end_tick().names_its_gpus = false;
    return true;
  }

  void take_header(std::string_view line) {
    table_.set_header(line);
    date_column_ = table_.column("date").value_or(0);
    layout_ = gpu_z_layout(table_.names());
    has_chip_power_ = has_chip_power_ || layout_.power_is_the_chips;
    watts_sum_ = share_sum_ = 0;
    // Sensors can be switched off, which may hide the vendor.
    if (gpu_ && layout_.vendor == "unknown") return;
    if (std::ranges::find(vendors_, layout_.vendor) == vendors_.end()) vendors_.push_back(layout_.vendor);
    Entity entity{.kind = EntityKind::Gpu,
                  .index = static_cast<int>(std::ranges::find(vendors_, layout_.vendor) - vendors_.begin()),
                  .vendor = std::string(layout_.vendor)};
    if (layout_.integrated) entity.details = {{"integrated", "yes"}, {"power_rail", "GPU"}};
    entity.id = gpu_id(entity);
    gpu_ = builder.intern(std::move(entity));
  }

  std::optional<double> number_at(size_t position, bool whole = false) const {
    const auto quantity = parse_quantity(table_.cells()[position], whole);
    return quantity ? std::optional(quantity->number) : std::nullopt;
  }

  std::optional<double> value_of(const GpuZLayout::Column& column) const {
    const std::string_view name = info(column.metric).name;
    const auto number = number_at(column.position, !name.ends_with("_watts") && !name.ends_with("_celsius"));
    // Everything reads 0 while a laptop's GPU is switched off, and so does a sensor that the card does not have.
    const bool cannot_be_zero = name.ends_with("_celsius") || name.ends_with("_hertz") ||
                                (column.metric == Metric::Power && !layout_.integrated);
    if (!number || (*number == 0 && cannot_be_zero)) return std::nullopt;
    return (*number + column.offset) * column.scale;
  }

  // 100% is the default limit, whatever limit is set. The two sensors are not read at one instant, so sums are used.
  void add_tdp(Observation& gpu, std::optional<double> percent) {
    if (!percent || *percent <= 0) return;
    peak_share_ = std::max(peak_share_, *percent);
    const auto watts = gpu.value(Metric::Power);
    if (!watts || layout_.power_is_the_chips) return;
    watts_sum_ += *watts;
    share_sum_ += *percent / 100;
    tdp_ = std::round(watts_sum_ / share_sum_);
    add_logged(gpu, Metric::PowerDefaultLimit, tdp_);
  }

  static void add_reasons(Observation& gpu, std::optional<int> mask) {
    for (const auto& [bit, metric] : kPerfCapBits)
      add_logged(gpu, metric, mask ? std::optional((*mask & bit) != 0 ? 1.0 : 0.0) : std::nullopt);
  }

  TimestampParser timestamps_;
  HeadedTable table_;
  size_t date_column_ = 0;
  GpuZLayout layout_;
  std::vector<std::string_view> vendors_;  // a GPU's index is its place here
  EntityPtr gpu_;
  bool has_chip_power_ = false;
  double watts_sum_ = 0;
  double share_sum_ = 0;
  double peak_share_ = 0;  // percent
  std::optional<double> tdp_;
};

std::unique_ptr<LogParser> make_parser(const LogOptions& options) { return std::make_unique<GpuZParser>(options); }

}  // namespace

const LogFormat kGpuZ{"gpu-z", "GPU-Z", marks, make_parser};

}  // namespace gpuwhy::ingest
