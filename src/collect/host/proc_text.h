#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Parsers for the text of /proc and /sys. They read no files.
namespace gpuwhy::collect {

struct ProcStat {
  std::string name;
  char state = 0;
  int parent = 0;
  int group = 0;
  int64_t reaped_faults = 0;  // of the children that it has waited for, so it grows with each
  double cpu_ticks = 0;
  double threads = 0;
  int64_t start_ticks = 0;
  double resident_pages = 0;

  bool has_exited() const { return (state == 'Z' || state == 'X') && threads <= 1; }
};

// Fills `words` with the first words of `text`. Those that it lacks stay empty.
void take_words(std::string_view text, std::span<std::string_view> words);

template <size_t Count>
std::array<std::string_view, Count> first_words(std::string_view text) {
  std::array<std::string_view, Count> words;
  take_words(text, words);
  return words;
}

// Removes the first line from `text`, and returns it without its end.
std::string_view take_line(std::string_view& text);

std::optional<ProcStat> parse_proc_stat(std::string_view text);

// What follows `key` on the line that starts with it, as in "Uid:  1000 ..." or "nr_periods 12". The key includes
// its colon, if any.
std::optional<std::string_view> line_after(std::string_view text, std::string_view key);
std::optional<double> number_after(std::string_view text, std::string_view key);

// "0-3,8" gives 0, 1, 2, 3, 8.
std::vector<int> parse_cpu_list(std::string_view text);

// Seconds in which some task stalled, from a pressure file.
std::optional<double> parse_pressure(std::string_view text);

// One variable's value in the text of /proc/PID/environ; empty if it is not set.
std::string_view variable_in(std::string_view environment, std::string_view name);

}  // namespace gpuwhy::collect
