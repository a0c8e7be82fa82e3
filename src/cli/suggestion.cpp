#include "cli/suggestion.h"

#include <algorithm>

#include "base/sprint.h"
#include "base/text.h"

namespace gpuwhy::cli {
namespace {

// The fewest letters to add, drop, change or swap with a neighbour (optimal string alignment).
size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::vector<size_t>> cost(from.size() + 1, std::vector<size_t>(to.size() + 1));
  for (size_t i = 0; i <= from.size(); ++i) {
    for (size_t j = 0; j <= to.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      const size_t changed = cost[i - 1][j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1);
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, changed});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1])
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  }
  return cost.back().back();
}

std::string without_dashes(std::string_view word) {
  return lowercase(word.substr(std::min(word.find_first_not_of('-'), word.size())));
}

}  // namespace

std::string suggestion_for(std::string_view typed, const std::vector<std::string>& known) {
  constexpr size_t kShortest = 2;  // one letter is near everything
  constexpr size_t kLongest = 40;
  constexpr size_t kShortestPrefix = 3;
  constexpr size_t kMostSuggested = 3;
  const std::string word = without_dashes(typed);
  if (word.size() < kShortest || word.size() > kLongest) return "";
  size_t least = std::max<size_t>(1, word.size() / 3);
  std::vector<std::string> nearest;
  for (const std::string& each : known) {
    const std::string name = without_dashes(each);
    const bool is_cut_short = word.size() >= kShortestPrefix && name != word && name.starts_with(word);
    const size_t distance = is_cut_short ? 1 : edit_distance(word, name);
    if (distance > least) continue;
    if (distance < least) nearest.clear();
    least = distance;
    if (nearest.size() < kMostSuggested) nearest.push_back(sprint("'{}'", each));
  }
  return nearest.empty() ? "" : sprint("Did you mean {}? ", join(nearest, " or "));
}

}  // namespace gpuwhy::cli
