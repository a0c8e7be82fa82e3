#include "ingest/nvidia_smi/csv/smi_row_parser.h"

#include <algorithm>
#include <cmath>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "ingest/round/logged_values.h"
#include "ingest/round/plausible.h"
#include "ingest/text/csv_cells.h"
#include "model/hardware/throttle.h"

namespace gpuwhy::ingest {
namespace {

using Role = SmiColumn::Role;

constexpr size_t kMostRemembered = 16384;  // descriptions of GPUs

std::optional<double> word_value(Metric metric, std::string_view cell) {
  const std::string word = lowercase(cell);
  if (metric == Metric::PerformanceState) return word.starts_with('p') ? parse_number(word.substr(1)) : std::nullopt;
  if (!is_throttle_reason(metric) && metric != Metric::RemapPending && metric != Metric::RemapFailed)
    return std::nullopt;
  if (is_one_of(word, {"active", "yes", "true"})) return 1;
  if (is_one_of(word, {"not active", "no", "false"})) return 0;
  return std::nullopt;
}

// Digits, and at most two decimals: three could be a group of thousands.
[[gnu::always_inline]] inline std::optional<double> take_plain_number(std::string_view& text) {
  constexpr size_t kMostDigits = 12;
  size_t at = 0;
  int64_t digits = 0;
  for (; at < text.size() && at < kMostDigits && is_digit(text[at]); ++at) digits = digits * 10 + (text[at] - '0');
  if (at == 0) return std::nullopt;
  auto number = static_cast<double>(digits);
  if (at + 1 < text.size() && text[at] == '.' && is_digit(text[at + 1])) {
    double divisor = 1;
    for (++at; at < text.size() && divisor < 100 && is_digit(text[at]); ++at, divisor *= 10)
      digits = digits * 10 + (text[at] - '0');
    number = static_cast<double>(digits) / divisor;
  }
  text.remove_prefix(at);
  return number;
}

tl::unexpected<Error> misfit(const SmiColumn& column, std::string_view cell) {
  return fail("'{}' is not a value of {}", shortened(cell, 40), column.name);
}

}  // namespace

SmiRowParser::SmiRowParser(SmiColumns columns, TimestampParser& timestamps)
    : columns_(std::move(columns)), timestamps_(timestamps) {
  for (size_t i = 0; i < columns_.size(); ++i) {
    const Role role = columns_[i].role;
    if (role == Role::Metric || role == Role::ReasonMask) {
      readings_.push_back({i, columns_[i]});
      for (SmiColumn& other : other_readings_of(columns_[i])) readings_.push_back({i, std::move(other)});
    } else if (role == Role::Stamp) {
      if (lowercase(columns_[i].name) == "date") date_column_ = i;
      if (!time_column_ || columns_[i].preference < columns_[*time_column_].preference) time_column_ = i;
    } else if (role != Role::Ignored) {
      identity_columns_.push_back(i);
    }
  }
  if (!time_column_ || lowercase(columns_[*time_column_].name) != "time") date_column_.reset();
  // The mask first: it gives every reason, and a column for one of them then has nothing to add.
  std::ranges::stable_sort(readings_, {}, [](const auto& reading) {
    return reading.column.role == Role::ReasonMask ? -1 : reading.column.preference;
  });
  for (ReadingColumn& reading : readings_) {
    const Metric metric = reading.column.metric;
    reading.is_only_source =
        reading.column.role == Role::Metric &&
        std::none_of(readings_.data(), &reading, [&](const ReadingColumn& earlier) {
          return earlier.column.role == Role::ReasonMask ? is_throttle_reason(metric) : earlier.column.metric == metric;
        });
    std::tie(reading.least, reading.most) = possible_range(metric);
    if (reading.is_only_source) reading.memo = std::make_unique<CellMemo<double>>();
    if (reading.column.role == Role::ReasonMask && !masks_) masks_ = std::make_unique<CellMemo<Reasons>>();
  }
}

Result<> SmiRowParser::parse(std::span<const std::string_view> cells, SmiRow& row) {
  if (cells.size() != columns_.size()) {
    const auto aligned = align(cells);
    if (!aligned) return fail(aligned.error());
    cells = *aligned;
  }
  // A title that a spreadsheet has padded to the table's width.
  const auto is_blank = [&](const ReadingColumn& reading) { return bare(cells[reading.cell]).empty(); };
  if (std::ranges::all_of(readings_, is_blank)) return fail("it has no values");
  if (time_column_) {
    const std::string_view cell = bare(cells[*time_column_]);
    row.time =
        date_column_ ? timestamps_.parse(sprint("{} {}", bare(cells[*date_column_]), cell)) : timestamps_.parse(cell);
    if (!row.time) return fail("'{}' is not a date and time", shortened(cell, 40));
  }
  std::vector<Reading>& readings = row.gpu.readings;
  readings.reserve(readings_.size() + (masks_ ? kThrottleReasons : 0));
  for (ReadingColumn& reading : readings_) {
    const std::string_view cell = cells[reading.cell];
    if (const double* value = reading.memo ? reading.memo->find(cell) : nullptr) {
      Reading& added = readings.emplace_back();
      added.metric = reading.column.metric;
      added.value = *value;
    } else if (const Reasons* reasons = reading.column.role == Role::ReasonMask ? masks_->find(cell) : nullptr) {
      readings.insert(readings.end(), reasons->begin(), reasons->end());
    } else if (auto added = add_unfamiliar(reading, cell, row.gpu); !added) {
      return added;
    }
  }
  if (auto identified = identify(cells); !identified) return identified;
  row.gpu.entity = gpu_->entity;
  return {};
}

Result<std::span<const std::string_view>> SmiRowParser::align(std::span<const std::string_view> cells) {
  while (cells.size() > columns_.size() && cells.back().empty()) cells = cells.first(cells.size() - 1);
  if (cells.size() == columns_.size()) return cells;
  // A script has put labels of its own in front.
  if (cells.size() > columns_.size() && time_column_ && timestamps_.parse(cells.last(columns_.size())[*time_column_])) {
    realigned_ = true;
    return cells.last(columns_.size());
  }
  return fail("it has {} values where {} columns are named", cells.size(), columns_.size());
}

// Sets gpu_. The GPUs nearly always come in the same order.
Result<> SmiRowParser::identify(std::span<const std::string_view> cells) {
  const auto cell_at = [&](size_t i) { return cells[i]; };
  KnownGpu* expected = gpu_ != nullptr ? gpu_->follower : nullptr;
  if (expected != nullptr && std::ranges::equal(identity_columns_, expected->cells, {}, cell_at)) {
    gpu_ = expected;
    return {};
  }
  std::vector<std::string_view> bare_cells(cells.size());
  std::string key;
  for (const size_t i : identity_columns_) key.append(bare_cells[i] = bare(cells[i])).push_back('\n');
  auto known = gpus_.find(key);
  if (known == gpus_.end()) {
    auto entity = describe(bare_cells);
    if (!entity) return fail(entity.error());
    if (gpus_.size() >= kMostRemembered) {
      gpus_.clear();
      gpu_ = nullptr;
    }
    known = gpus_.emplace(std::move(key), KnownGpu{std::move(*entity)}).first;
  }
  if (gpu_ != nullptr) gpu_->follower = &known->second;
  gpu_ = &known->second;
  gpu_->cells.clear();
  for (const size_t i : identity_columns_) gpu_->cells.emplace_back(cells[i]);
  return {};
}

Result<EntityPtr> SmiRowParser::describe(std::span<const std::string_view> cells) const {
  Entity gpu{.kind = EntityKind::Gpu, .vendor = "nvidia"};
  for (const size_t i : identity_columns_) {
    if (columns_[i].role == Role::Detail && !is_one_of(cells[i], {"[N/A]", "N/A"}))
      gpu.details.emplace_back(columns_[i].name, shortened(cells[i], 200));
    if (absence_in(cells[i])) continue;
    const std::string text = replaced(shortened(cells[i], 200), "\xC2\xA0", " ");  // a no-break space
    const Role role = columns_[i].role;
    if (role == Role::Uuid) gpu.uuid = text;
    if (role == Role::PciAddress) gpu.pci_address = normal_pci_address(text);
    if (role == Role::Name) gpu.name = text;
    if (role == Role::Driver) gpu.driver_version = text;
    if (role == Role::Host) gpu.host = text;
    if (role != Role::Index) continue;
    const auto index = parse_quantity(text, false);
    if (!index || !index->unit.empty() || index->number < 0 || index->number > 1e6 ||
        index->number != std::floor(index->number))
      return misfit(columns_[i], text);
    gpu.index = static_cast<int>(index->number);
  }
  // People blank out UUIDs before they share a log, which would make all its GPUs one.
  if (gpu.index > 0 && gpu.uuid.find_first_not_of("GPU-0xX*.") == std::string::npos) gpu.uuid.clear();
  if (gpu.index || !gpu.uuid.empty() || !gpu.pci_address.empty()) gpu.id = gpu_id(gpu);
  return share(std::move(gpu));
}

Result<> SmiRowParser::add_unfamiliar(ReadingColumn& reading, std::string_view cell, Observation& gpu) {
  const std::string_view text = bare(cell);
  if (!add_plain_reading(reading, text, gpu)) {
    if (auto added = add_reading(reading, text, gpu); !added) return added;
  }
  if (gpu.readings.empty() || !gpu.readings.back().present()) return {};
  if (reading.memo) reading.memo->remember(cell, gpu.readings.back().value);
  if (reading.column.role == Role::ReasonMask) {
    Reasons reasons;
    std::ranges::copy(std::span(gpu.readings).last(kThrottleReasons), reasons.begin());
    masks_->remember(cell, reasons);
  }
  return {};
}

// Nearly every cell is a number with the same unit as the one above it.
bool SmiRowParser::add_plain_reading(const ReadingColumn& reading, std::string_view cell, Observation& gpu) {
  const auto number = reading.ending ? take_plain_number(cell) : std::nullopt;
  if (!number || !std::ranges::equal(cell, *reading.ending, [](char a, char b) { return a == b; })) return false;
  const double value = *number * reading.scale;
  if (value < reading.least || value > reading.most) return false;
  gpu.readings.push_back({.metric = reading.column.metric, .value = rounded(reading.column.metric, value)});
  return true;
}

Result<> SmiRowParser::add_reading(ReadingColumn& reading, std::string_view cell, Observation& gpu) {
  const SmiColumn& column = reading.column;
  const auto absence = absence_in(cell);
  if (absence == Absence::Failed && contains_any(lowercase(cell), {"is lost", "requires reset"}))
    gpu.health = Health::Lost;
  if (column.role == Role::ReasonMask) {
    const bool is_hex = cell.starts_with("0x") || cell.starts_with("0X");
    const auto mask = is_hex ? parse_integer(cell.substr(2), 16) : parse_integer(cell);
    if (!mask && !absence) return misfit(column, cell);
    mask ? add_throttle_reasons(gpu, *mask, {}) : add_absent_throttle_reasons(gpu, *absence, {});
    return {};
  }

  std::optional<double> value;
  const bool whole = column.scale == kMiB || column.scale == 1e6;  // nvidia-smi prints no fractions of MiB or MHz
  if (const auto quantity = absence ? std::nullopt : parse_quantity(cell, whole)) {
    const auto scale = quantity->unit.empty() ? column.scale : unit_scale(column.metric, lowercase(quantity->unit));
    if (scale) value = quantity->number * *scale;
    std::string_view ending = cell;
    if (scale && reading.is_only_source && take_plain_number(ending) == quantity->number &&
        trim(ending) == quantity->unit) {
      reading.ending = ending;
      reading.scale = *scale;
    }
  } else if (!absence) {
    value = word_value(column.metric, cell);
  }
  if (!value && !absence) return misfit(column, cell);
  if (value && (*value < reading.least || *value > reading.most)) value.reset();

  const auto earlier = std::ranges::find(gpu.readings, column.metric, &Reading::metric);
  if (earlier != gpu.readings.end()) {
    if (earlier->present() || !value) return {};
    gpu.readings.erase(earlier);
  }
  gpu.add(column.metric, value, {}, absence.value_or(Absence::Failed));
  return {};
}

}  // namespace gpuwhy::ingest
