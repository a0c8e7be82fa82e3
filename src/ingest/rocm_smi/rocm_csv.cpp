#include <algorithm>
#include <utility>

#include "base/safe_text.h"
#include "base/text.h"
#include "ingest/formats.h"
#include "ingest/rocm_smi/rocm_cards.h"
#include "ingest/text/csv_cells.h"
#include "ingest/text/headed_table.h"

namespace gpuwhy::ingest {
namespace {

bool is_header(std::string_view line) {
  if (!contains_any(line, {"evice", "EVICE"})) return false;
  HeadedTable table;
  table.set_header(line);
  return table.column("device") && std::ranges::any_of(table.names(), is_rocm_field);
}

class RocmCsvParser final : public LogParser {
 public:
  explicit RocmCsvParser(const LogOptions& options) : timestamps_(options.date_order) {}

  Result<bool> take(const Line& line) override {
    if (is_header(line.text)) {
      if (!line.terminated) return false;
      table_.set_header(line.text);
      device_column_ = table_.column("device").value_or(0);
      return true;
    }
    const bool fits = table_.split_row(line);
    const auto card = fits ? rocm_card_number(table_.cells()[device_column_]) : std::nullopt;
    return card ? take_row(*card) : take_system_line(line.text);
  }

  Result<> finish() override {
    cards_.end_round();
    return {};
  }

  std::vector<std::string> notes() const override {
    std::vector<std::string> notes = table_.notes();
    std::ranges::move(cards_.notes(), std::back_inserter(notes));
    return notes;
  }

 private:
  Result<bool> take_row(int card) {
    const auto& names = table_.names();
    // Cards come in order, which shows a new round even if the last one lacks this card.
    const int latest = std::max(card, std::exchange(card_above_, card));
    if (std::ranges::any_of(
            names, [&](const std::string& name) { return cards_.has(card, name) || cards_.has(latest, name); }))
      cards_.end_round();
    for (size_t i = 0; i < names.size(); ++i) {
      const std::string_view cell = table_.cells()[i];
      if (auto set = cards_.set(card, names[i], cell); !set) return fail(set.error());
      // rocm-smi has no clock, so a script's goes in front. That of `ts` is in the header too.
      if (i >= device_column_ && !is_one_of(names[i], {"timestamp", "time", "date"})) continue;
      if (const auto time = timestamps_.parse(cell)) cards_.set_time(*time);
      if (timestamps_.met_ambiguous_date())
        return fail("the date in '{}' could be day/month or month/day. Pass --date-order dmy or --date-order mdy.",
                    shortened(cell, 40));
    }
    cards_.end_round_if_full();
    return true;
  }

  // The driver's version comes in a table of its own.
  bool take_system_line(std::string_view line) {
    std::vector<std::string_view> cells;
    split_cells(line, guess_delimiter(line), cells);
    if (cells.size() < 2) return false;
    const std::string name = lowercase(cells[0]);
    if (name == "driver version") cards_.set_driver(cells[1]);
    return table_.is_blank() || name == "driver version" || (name == "name" && lowercase(cells[1]) == "value");
  }

  TimestampParser timestamps_;
  HeadedTable table_;
  size_t device_column_ = 0;
  int card_above_ = 0;
  RocmCards cards_{*this};
};

std::unique_ptr<LogParser> make_parser(const LogOptions& options) { return std::make_unique<RocmCsvParser>(options); }

}  // namespace

const LogFormat kRocmCsv{"rocm-smi-csv", "rocm-smi --csv", is_header, make_parser};

}  // namespace gpuwhy::ingest
