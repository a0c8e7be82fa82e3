#include "ingest/table/packed_cells.h"

#include <algorithm>
#include <utility>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "ingest/round/logged_values.h"
#include "ingest/text/csv_cells.h"

namespace gpuwhy::ingest {
namespace {

using Role = SmiColumn::Role;
using Cells = std::vector<std::string_view>;

constexpr size_t kMostListed = 64;  // GPUs on a line

bool is_bracketed(std::string_view cell) {
  return (cell.starts_with('[') && cell.ends_with(']')) || (cell.starts_with('(') && cell.ends_with(')'));
}

// "[97, 30]", "97;30" or "97 30". A unit after a space is no item.
Cells items_in(std::string_view cell) {
  if (is_bracketed(cell)) cell = cell.substr(1, cell.size() - 2);
  const size_t mark = cell.find_first_of(contains_any(cell, {";", "|"}) ? ";|" : ",");
  Cells items = mark == std::string_view::npos ? split_words(cell) : split(cell, cell[mark]);
  if (mark == std::string_view::npos && !std::ranges::all_of(items, is_value)) return {cell};
  for (std::string_view& item : items) {
    item = trim(item);
    if (item.size() > 1 && item.starts_with('\'') && item.ends_with('\'')) item = item.substr(1, item.size() - 2);
  }
  return items;
}

// A column of the unpacked table.
struct Output {
  enum class Side : uint8_t { Both, Part, Whole };

  std::string name;
  size_t from = 0;
  std::optional<size_t> item;
  Side side = Side::Both;
  const SmiColumn* column = nullptr;  // only while the form is planned

  std::string cell_in(const Cells& cells) const {
    std::string_view cell = cells[from];
    if (item) {
      const Cells items = items_in(cell);
      cell = *item < items.size() ? items[*item] : "";
    }
    if (side == Side::Both) return std::string(cell);
    const auto sides = part_and_whole_in(cell);
    if (!sides) return std::string(side == Side::Part ? cell : "");
    return side == Side::Part ? sides->first : sides->second;
  }
};

using Outputs = std::vector<Output>;

class UnpackedForm final : public TableForm {
 public:
  UnpackedForm(const PackedTable& table, size_t width, Outputs outputs)
      : header_(table.header), delimiter_(table.delimiter), width_(width), outputs_(std::move(outputs)) {}

  Result<bool> take(const Line& line, TableSink& sink) override {
    if (!std::exchange(has_told_, true)) {
      Cells names;
      for (const Output& output : outputs_) names.emplace_back(output.name);
      if (auto taken = sink.take_names(names, Dialect::Plain); !taken) return fail(taken.error());
    }
    if (line.text == header_) return true;
    split_cells(line.text, delimiter_, cells_);
    while (cells_.size() > width_ && cells_.back().empty()) cells_.pop_back();
    // A date on a line of its own is the sink's to read.
    if (cells_.size() == 1 && width_ > 1) return sink.take_cells(line).map([] { return true; });
    if (cells_.size() != width_ || (!line.terminated && std::ranges::count(line.text, '"') % 2 == 1)) return false;
    std::string text;
    for (const Output& output : outputs_) {
      append_cell(text, output.cell_in(cells_));
      text += '\t';
    }
    text.pop_back();
    return sink.take_cells({text, line.number, line.terminated}).map([] { return true; });
  }

 private:
  std::string header_;
  char delimiter_;
  size_t width_;
  Outputs outputs_;
  Cells cells_;
  bool has_told_ = false;
};

// What the cells of one column look like as lists.
struct ListShape {
  size_t items = 0;      // in every cell; 0 if they are not lists
  bool is_sure = false;  // no locale writes a number so
  size_t longest_second = 0;
};

bool is_grouped(const Cells& items) {
  return items.front().size() <= 3 && std::ranges::all_of(items.begin() + 1, items.end(), [](std::string_view item) {
           return std::ranges::find_if_not(item, is_digit) - item.begin() == 3;
         });
}

// "1.234,5", "1 234,5" or "385,7 W".
bool may_have_a_decimal_comma(std::string_view cell, const Cells& items) {
  if (items.size() != 2 || !contains(cell, ",") || contains(cell, ", ") || contains(items[1], ".")) return false;
  const std::string_view whole = items[0];
  const size_t point = whole.rfind('.');
  return !whole.empty() && is_digit(whole.back()) && (point == std::string_view::npos || whole.size() - point == 4);
}

class Planner {
 public:
  Planner(const PackedTable& table, const SmiColumns& columns) : table_(table), columns_(columns) {
    split_cells(table.header, table.delimiter, names_);
    names_.resize(columns.size());
    Cells cells;
    for (const std::string_view line : table.lines) {
      split_cells(line, table.delimiter, cells);
      while (cells.size() > names_.size() && cells.back().empty()) cells.pop_back();
      const auto has_value = [](std::string_view cell) {
        return is_value(cell) || (is_bracketed(cell) && is_value(trim(cell.substr(1))));
      };
      if (cells.size() >= names_.size() && std::ranges::any_of(cells, has_value)) rows_.push_back(cells);
    }
    if (!rows_.empty()) width_ = rows_.front().size();
    if (std::ranges::any_of(rows_, [&](const Cells& row) { return row.size() != width_; })) width_ = names_.size();
    std::erase_if(rows_, [&](const Cells& row) { return row.size() != width_; });
  }

  Result<Unpacked> run() {
    if (rows_.empty()) return Unpacked{};
    if (width_ > names_.size() ? !spread_long_rows() : !spread_repeated_names()) {
      if (width_ > names_.size()) return Unpacked{};
      if (auto spread = spread_lists(); !spread) return fail(spread.error());
    }
    if ((!split_fractions() && note_.empty()) || outputs_.size() > kMostColumns) return Unpacked{};
    return Unpacked{std::make_unique<UnpackedForm>(table_, width_, std::move(outputs_)), note_};
  }

 private:
  bool is_reading(size_t at) const { return has_readings(columns_[at]); }
  bool is_identity(size_t at) const {
    return columns_[at].role == Role::Index || columns_[at].role == Role::Uuid || columns_[at].role == Role::PciAddress;
  }

  void add(size_t name, size_t from, std::optional<size_t> gpu = {}, std::optional<size_t> item = {}) {
    outputs_.push_back({.name = gpu ? sprint("gpu{} {}", number_of(*gpu), names_[name]) : std::string(names_[name]),
                        .from = from,
                        .item = item,
                        .column = &columns_[name]});
  }

  // The table's own number for the GPU in that place, if it has numbers.
  size_t number_of(size_t place) const { return place < numbers_.size() ? numbers_[place] : place; }

  void take_numbers(const Cells& cells) {
    numbers_.clear();
    for (const std::string_view cell : cells) {
      const auto number = gpu_number_in(cell);
      if (!number || *number >= static_cast<int>(kMostListed) || std::ranges::count(numbers_, *number) > 0)
        return numbers_.clear();
      numbers_.push_back(*number);
    }
  }

  // "time,util,power" over a time and then both values for each GPU.
  bool spread_long_rows() {
    const size_t first = std::ranges::find_if_not(columns_, is_time) - columns_.begin();
    const size_t each = names_.size() - first;
    if (first == 0 || each < 2 || (width_ - first) % each != 0 || !is_value(rows_.front().front())) return false;
    const size_t gpus = (width_ - first) / each;
    // Or else labels stand in front of the time.
    if (gpus > kMostListed || contains(rows_.front()[width_ - names_.size()], ":")) return false;
    for (size_t i = 0; i < names_.size(); ++i) {
      Cells cells;
      for (size_t gpu = 0; gpu < gpus && columns_[i].role == Role::Index; ++gpu)
        cells.push_back(rows_.front()[i + gpu * each]);
      if (!cells.empty()) take_numbers(cells);
    }
    for (size_t i = 0; i < width_; ++i) {
      if (i < first) add(i, i);
      if (i >= first && is_reading(first + (i - first) % each)) add(first + (i - first) % each, i, (i - first) / each);
    }
    note_ = sprint("Each row has {0} sets of values under one set of names, and they were read as {0} GPUs.", gpus);
    return true;
  }

  // pandas writes a name's repeats as "util.1".
  bool repeats(size_t later, size_t first) const {
    const std::string_view name = names_[later];
    const std::string_view ending = name.substr(std::min(names_[first].size(), name.size()));
    return name.starts_with(names_[first]) &&
           (ending.empty() || (ending.starts_with('.') && parse_integer(ending.substr(1))));
  }

  bool spread_repeated_names() {
    std::vector<std::vector<size_t>> groups;  // of the columns with one name
    for (size_t i = 0; i < names_.size(); ++i) {
      const auto group = std::ranges::find_if(groups, [&](const auto& any) { return repeats(i, any.front()); });
      (group == groups.end() ? groups.emplace_back() : *group).push_back(i);
    }
    size_t gpus = 0;
    size_t repeated = 0;
    size_t single = 0;
    bool has_utilization = false;
    for (const auto& group : groups) {
      if (is_identity(group.front()) && group.size() == 1) return false;
      if (!is_reading(group.front())) continue;
      ++(group.size() > 1 ? repeated : single);
      gpus = std::max(gpus, group.size());
      has_utilization = has_utilization || (group.size() > 1 && differ(group) && is_utilization(group.front()));
    }
    // A query may ask for one field twice.
    if (gpus > kMostListed || !((has_utilization && (single == 0 || repeated > 1)) || (single == 0 && repeated > 1)))
      return false;
    add_groups(groups);
    note_ = sprint("The header's names repeat, and their columns were read as {} GPUs.", gpus);
    return true;
  }

  void add_groups(const std::vector<std::vector<size_t>>& groups) {
    for (const auto& group : groups) {
      if (columns_[group.front()].role != Role::Index) continue;
      Cells cells;
      for (const size_t at : group) cells.push_back(rows_.front()[at]);
      take_numbers(cells);
    }
    for (const auto& group : groups) {
      const size_t name = group.front();
      if (group.size() == 1 || !is_reading(name)) {
        if (!is_identity(name) && (group.size() == 1 || is_time(columns_[name]))) add(name, name);
        continue;
      }
      for (size_t gpu = 0; gpu < group.size(); ++gpu) add(name, group[gpu], gpu);
    }
  }

  bool differ(const std::vector<size_t>& group) const {
    return std::ranges::any_of(rows_, [&](const Cells& row) { return row[group.front()] != row[group.back()]; });
  }

  bool is_utilization(size_t at) const {
    return columns_[at].role == Role::Metric && columns_[at].metric == Metric::Utilization;
  }

  ListShape shape_of(size_t at) const {
    ListShape shape;
    bool may_be_grouped = true;
    bool has_leading_zero = false;
    for (const Cells& row : rows_) {
      const Cells items = items_in(row[at]);
      // "[N/A]" is in brackets too.
      if (absence_in(row[at]) && std::ranges::none_of(items, is_value)) continue;
      if (items.empty() || items.size() > kMostListed || (items.size() == 1 && !is_bracketed(row[at])) ||
          !std::ranges::all_of(items, [](std::string_view item) { return is_value(item) || absence_in(item); }))
        return {};
      shape.items = std::max(shape.items, items.size());
      const bool groups = !is_bracketed(row[at]) && !contains_any(row[at], {";", "|", ", "}) && is_grouped(items);
      may_be_grouped = may_be_grouped && groups;
      shape.is_sure = shape.is_sure || is_bracketed(row[at]) || !(groups || may_have_a_decimal_comma(row[at], items));
      if (items.size() < 2) continue;
      has_leading_zero = has_leading_zero || (items[1].size() > 1 && items[1][0] == '0' && is_digit(items[1][1]));
      shape.longest_second = std::max(shape.longest_second, items[1].size());
    }
    // No utilization has thousands.
    return has_leading_zero || (may_be_grouped && !is_utilization(at)) ? ListShape{} : shape;
  }

  bool has_decimal_points() const {
    return std::ranges::any_of(rows_, [](const Cells& row) {
      return std::ranges::any_of(row, [](std::string_view cell) {
        return contains(cell, ".") && parse_number(cell) && cell.size() - cell.find('.') != 4;
      });
    });
  }

  Result<bool> are_lists(const std::vector<ListShape>& shapes) const {
    std::optional<size_t> utilization;
    bool has_large_memory = false;
    for (size_t i = 0; i < shapes.size(); ++i) {
      if (is_identity(i) && shapes[i].items == 0) return false;
      if (shapes[i].items > 0 && is_utilization(i)) utilization = i;
      has_large_memory = has_large_memory || (columns_[i].metric == Metric::MemoryUsed && shapes[i].longest_second > 3);
    }
    if (std::ranges::any_of(shapes, &ListShape::is_sure)) return true;
    if (std::ranges::none_of(shapes, &ListShape::items)) return false;
    if (table_.gpu_count) return table_.gpu_count == 2;
    if (has_decimal_points()) return true;
    // Drivers give utilization in whole percent, but a script may average it.
    if (!utilization || shapes[*utilization].longest_second > 3) return false;
    if (has_large_memory) return true;
    if (table_.delimiter != ',') return false;
    return fail(
        "has '{}' in the column '{}', which may be two GPUs' values or one with a decimal comma. Pass --gpu-count 2 or "
        "--gpu-count 1.",
        shortened(rows_.front()[*utilization], 40), shortened(names_[*utilization], 80));
  }

  Result<> spread_lists() {
    std::vector<ListShape> shapes(names_.size());
    for (size_t i = 0; i < names_.size(); ++i) {
      if (is_reading(i) || columns_[i].role == Role::Index) shapes[i] = shape_of(i);
    }
    const auto lists = are_lists(shapes);
    if (!lists) return fail(lists.error());
    const size_t gpus = *lists ? std::ranges::max(shapes, {}, &ListShape::items).items : 0;
    for (size_t i = 0; i < names_.size() && *lists; ++i) {
      if (is_identity(i)) take_numbers(items_in(rows_.front()[i]));
      // Beside lists, "385,141" is one too.
      if (is_reading(i) &&
          std::ranges::all_of(rows_, [&](const Cells& row) { return items_in(row[i]).size() == gpus; }))
        shapes[i].items = gpus;
    }
    for (size_t i = 0; i < names_.size(); ++i) {
      if (!*lists || shapes[i].items == 0) add(i, i);
      for (size_t gpu = 0; *lists && is_reading(i) && gpu < shapes[i].items; ++gpu) add(i, i, gpu, gpu);
    }
    if (*lists) note_ = sprint("The lists in the cells were read as {}.", counted(static_cast<double>(gpus), "GPU"));
    return {};
  }

  bool split_fractions() {
    const size_t count = outputs_.size();
    for (size_t i = 0; i < count; ++i) {
      const SmiColumn& column = *outputs_[i].column;
      const std::string name = name_of_the_whole(column);
      if (name.empty() || !part_and_whole_in(outputs_[i].cell_in(rows_.front()))) continue;
      Output whole = outputs_[i];
      const size_t gpu_part = whole.name.size() - names_[&column - columns_.data()].size();
      whole.name = whole.name.substr(0, gpu_part) + name;
      whole.side = Output::Side::Whole;
      outputs_[i].side = Output::Side::Part;
      outputs_.push_back(std::move(whole));
    }
    return outputs_.size() > count;
  }

  const PackedTable& table_;
  const SmiColumns& columns_;
  Cells names_;
  std::vector<Cells> rows_;
  size_t width_ = 0;  // of those rows
  std::vector<size_t> numbers_;
  Outputs outputs_;
  std::string note_;  // if the values are of several GPUs
};

}  // namespace

std::optional<std::pair<std::string, std::string>> part_and_whole_in(std::string_view cell) {
  const size_t slash = cell.find('/');
  if (slash == std::string_view::npos) return std::nullopt;
  const std::string_view part = trim(cell.substr(0, slash));
  const std::string_view whole = trim(cell.substr(slash + 1));
  const auto first = parse_quantity(part, false);
  const auto second = parse_quantity(whole, false);
  if (!first || !second) return std::nullopt;
  return std::pair(sprint("{} {}", part, first->unit.empty() ? second->unit : ""), std::string(whole));
}

std::string name_of_the_whole(const SmiColumn& part) {
  if (part.role != Role::Metric || (part.metric != Metric::MemoryUsed && part.metric != Metric::Power)) return "";
  return sprint("{}{}", part.metric == Metric::Power ? "power cap" : "vram total",
                part.unit.empty() ? "" : sprint(" ({})", part.unit));
}

Result<Unpacked> unpacked_form(const PackedTable& table, const SmiColumns& columns) {
  return Planner(table, columns).run();
}

}  // namespace gpuwhy::ingest
