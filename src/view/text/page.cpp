#include "view/text/page.h"

#include <algorithm>
#include <array>
#include <climits>

#include "base/safe_text.h"
#include "base/sprint.h"
#include "base/text.h"
#include "base/text_width.h"
#include "base/units.h"

namespace gpuwhy::view {
namespace {

constexpr size_t kLongestLine = 120;  // of prose
constexpr size_t kAsideColumn = 96;   // where it ends, unless the terminal is narrower

size_t width_of(std::string_view text) { return static_cast<size_t>(columns_of(text)); }

using Widths = std::vector<size_t>;  // of a table's columns; one of 0 takes no room

constexpr size_t kColumnGap = 2;

// For each column, the most that `measure` gives of any of its cells.
Widths measured(const std::vector<std::vector<Cell>>& rows, size_t (*measure)(std::string_view)) {
  Widths widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], measure(row[i].text));
  }
  return widths;
}

size_t longest_word(std::string_view text) {
  size_t longest = 0;
  for (const std::string_view word : split_words(text)) longest = std::max(longest, width_of(word));
  return longest;
}

size_t total_of(const Widths& widths) {
  size_t total = 0;
  for (const size_t width : widths) total += width == 0 ? 0 : width + kColumnGap;
  return std::max(total, kColumnGap) - kColumnGap;
}

// Takes from the widest columns until all fit in `room`, but leaves each `least`, or its `words` if that is more.
Widths narrowed(Widths widths, size_t room, size_t least, const Widths& words) {
  while (total_of(widths) > room) {
    size_t* widest = nullptr;
    for (size_t i = 0; i < widths.size(); ++i) {
      if (widths[i] > std::max(least, words[i]) && (widest == nullptr || widths[i] >= *widest)) widest = &widths[i];
    }
    if (widest == nullptr) break;
    --*widest;
  }
  return widths;
}

// Wraps long cells, then drops columns, then wraps short cells, and at last splits words. Returns the dropped titles.
std::vector<std::string> fit_columns(Widths& widths, const std::vector<std::vector<Cell>>& rows, size_t room,
                                     const TableFit& fit) {
  constexpr size_t kComfortable = 24;
  constexpr size_t kTight = 12;
  constexpr size_t kLongestWholeWord = 32;
  constexpr size_t kWidestCharacter = 2;
  if (total_of(widths) <= room) return {};
  Widths words = measured(rows, longest_word);
  for (size_t& word : words) word = std::min(word, kLongestWholeWord);
  if (fit.cuts_last) words.back() = 0;
  for (size_t& width : widths) width = std::min(width, room);
  std::vector<std::string> dropped;
  for (const std::string& title : fit.may_drop) {
    if (total_of(narrowed(widths, room, kComfortable, words)) <= room) break;
    const auto column = std::ranges::find(rows.front(), title, &Cell::text);
    if (column == rows.front().end()) continue;
    widths[column - rows.front().begin()] = 0;
    dropped.push_back(title);
  }
  for (const size_t least : {kComfortable, kTight}) widths = narrowed(widths, room, least, words);
  widths = narrowed(widths, room, kWidestCharacter, Widths(widths.size()));
  return dropped;
}

std::vector<std::string> cell_lines(const std::string& text, size_t width, bool is_cut) {
  constexpr std::string_view kEllipsis = "...";
  if (width == 0) return {};
  if (width_of(text) <= width) return {text};
  if (!is_cut || width < 2 * kEllipsis.size())
    return wrap_words(split_words(text), static_cast<int>(width), LongWords::Split);
  return {wrap_words({text}, static_cast<int>(width - kEllipsis.size()), LongWords::Split).front().append(kEllipsis)};
}

bool starts_a_command(std::string_view program, std::string_view next) {
  next = next.substr(0, next.find_first_of("'.,;)"));
  if (program == "gpuwhy")
    return is_one_of(next, {"explain", "run", "top", "status", "doctor", "record", "release", "report", "serve"});
  if (is_one_of(program, {"nvidia-smi", "rocm-smi", "gdb", "torchrun"})) return next.starts_with('-');
  return is_one_of(program, {"sudo", "echo", "systemctl", "kubectl"});
}

// The index of the last word of the command that starts at `first`, or `first` if none does. Advice gives a command in
// quotes, in brackets, or after a colon or an "and", where it runs to the end of the clause.
size_t end_of_command(const std::vector<std::string_view>& words, size_t first) {
  std::string_view program = words[first];
  const char closer = program.starts_with('\'') ? '\'' : program.starts_with('(') ? ')' : '\0';
  const bool is_led = first > 0 && (words[first - 1].ends_with(':') || words[first - 1] == "and");
  if (closer != '\0') program.remove_prefix(1);
  if (first + 1 == words.size() || (closer == '\0' && !is_led) || !starts_a_command(program, words[first + 1]))
    return first;
  const auto ends_it = [&](std::string_view word) {
    if (closer != '\0') return word.find(closer) != std::string_view::npos;
    return word.ends_with('.') || word.ends_with(',') || word.ends_with(';');
  };
  size_t last = first + 1;
  while (last + 1 < words.size() && !ends_it(words[last])) ++last;
  return last;
}

// Its words, with each suggested command as one. A line break in a command would run half of it when it is pasted.
std::vector<std::string_view> unbreakable_parts(std::string_view text) {
  const std::vector<std::string_view> words = split(text, ' ');
  std::vector<std::string_view> parts;
  for (size_t first = 0; first < words.size();) {
    const size_t last = end_of_command(words, first);
    parts.emplace_back(words[first].data(), words[last].data() + words[last].size());
    first = last + 1;
  }
  return parts;
}

}  // namespace

std::string Page::clean(std::string_view text) const {
  return display_.unicode ? printable(text) : replaced(replaced(printable(text), "°", ""), "·", "-");
}

void Page::put(std::string_view clean_text, Tone tone) {
  constexpr std::array kEscapes{"", "\x1b[1m", "\x1b[2m", "\x1b[1;32m", "\x1b[1;33m", "\x1b[1;31m"};
  const bool styled = display_.colour && tone != Tone::Plain && !trim(clean_text).empty();
  if (styled) text_ += kEscapes[static_cast<size_t>(tone)];
  text_ += clean_text;
  if (styled) text_ += "\x1b[0m";
}

void Page::paragraph(const Cell& lead, const Cell& body, const Cell& aside) {
  const size_t indent = width_of(lead.text);
  const size_t width = display_.width ? std::min(*display_.width, kLongestLine) : INT_MAX;
  const int room = static_cast<int>(width > indent + 20 ? width - indent - 1 : 20);
  // What is too long for a line is left for the terminal to wrap, so that it can be copied.
  const std::vector<std::string> lines = wrap_words(unbreakable_parts(clean(body.text)), room, LongWords::Overflow);
  put(clean(lead.text), lead.tone);
  for (const std::string& line : lines) {
    if (&line != &lines.front()) text_.append("\n").append(indent, ' ');
    put(line, body.tone);
  }
  if (!aside.text.empty()) {
    size_t column = indent + width_of(lines.back());
    if (column + 2 + aside.text.size() >= width) {
      text_ += '\n';
      column = 0;
    }
    const size_t start = std::max(std::min(kAsideColumn, width - 1) - aside.text.size(), column + 2);
    text_.append(start - column, ' ');
    put(clean(aside.text), aside.tone);
  }
  text_ += '\n';
}

void Page::put_row(const std::vector<Cell>& row, const Widths& widths, size_t indent, bool cuts_last) {
  std::vector<std::vector<std::string>> cells(row.size());
  size_t height = 1;
  for (size_t i = 0; i < row.size(); ++i) {
    cells[i] = cell_lines(row[i].text, widths[i], cuts_last && i + 1 == widths.size());
    height = std::max(height, cells[i].size());
  }
  for (size_t line = 0; line < height; ++line) {
    size_t padding = indent;
    for (size_t i = 0; i < row.size(); ++i) {
      if (widths[i] == 0) continue;
      const std::string_view text = line < cells[i].size() ? cells[i][line] : std::string_view();
      if (!text.empty()) text_.append(std::exchange(padding, 0), ' ');
      put(text, row[i].tone);
      padding += widths[i] + kColumnGap - width_of(text);
    }
    text_ += '\n';
  }
}

void Page::table(std::vector<std::vector<Cell>> rows, size_t indent, const TableFit& fit) {
  for (auto& row : rows) {
    for (Cell& cell : row) cell.text = clean(cell.text);
  }
  Widths widths = measured(rows, width_of);
  std::vector<std::string> dropped;
  if (display_.width) dropped = fit_columns(widths, rows, *display_.width - indent - 1, fit);
  for (const auto& row : rows) put_row(row, widths, indent, fit.cuts_last);
  if (!dropped.empty())
    paragraph({std::string(indent, ' ')}, {sprint("Widen the terminal to see {}.", listed(dropped)), Tone::Faint});
}

bool Page::fits(const std::vector<std::vector<Cell>>& rows) const {
  return !display_.width || total_of(measured(rows, width_of)) < *display_.width;
}

}  // namespace gpuwhy::view
