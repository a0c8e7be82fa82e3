#include "view/wording/ranks.h"

#include <algorithm>
#include <cctype>

#include "base/safe_text.h"
#include "base/text.h"
#include "model/profile/rank_frames.h"
#include "view/wording/stacks.h"

namespace gpuwhy::view {
namespace {

constexpr size_t kMostGroups = 6;
constexpr size_t kLongestName = 60;

size_t size_of(const RankGroup& group) { return std::max(group.ranks.size(), group.pids.size()); }

std::string phrase_of(const RankGroup& group) {
  const bool is_one = size_of(group) == 1;
  const std::string who = is_one || group.is_suspect
                              ? name_of_group(group)
                              : sprint("{} {}", size_of(group), group.ranks.empty() ? "processes" : "ranks");
  const std::string place = place_phrase(group.stack);
  if (group.state == RankState::Ended)
    return sprint("{} {} ended{}", who, is_one ? "has" : "have", place.empty() ? "" : ", last seen " + place);
  if (group.state == RankState::Stopped)
    return sprint("{} {} stopped{}", who, is_one ? "is" : "are", place.empty() ? "" : " " + place);
  if (place.empty()) return sprint("{} could not be read", who);
  if (group.state == RankState::Elsewhere) return sprint("{} {} {}", who, is_one ? "is" : "are", place);
  const std::string_view call = collective_of(*group.stack);
  const char* const wait = is_one ? "waits" : "wait";
  if (!call.empty())
    return sprint("{} {} in {} ({})", who, wait, shortened(call, kLongestName), place_of(*group.stack->own_frame()));
  return sprint("{} {} {}{}", who, wait, is_in_a_collective(*group.stack) ? "" : "for the GPU ", place);
}

}  // namespace

std::string capitalized(std::string text) {
  if (!text.empty()) text.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(text.front())));
  return text;
}

std::string name_of_group(const RankGroup& group) {
  if (!group.ranks.empty()) return ranks_label(group.ranks);
  if (group.pids.empty()) return "a process";
  return group.pids.size() == 1 ? sprint("pid {}", group.pids.front()) : sprint("{} processes", group.pids.size());
}

std::vector<int> ranks_in(const Facts& facts, Fact ranks) {
  std::vector<int> numbers;
  for (const double rank : facts.numbers(ranks)) numbers.push_back(static_cast<int>(std::clamp(rank, -1e9, 1e9)));
  return numbers;
}

std::string ranks_phrase(const Facts& facts, Fact ranks) {
  const std::vector<int> numbers = ranks_in(facts, ranks);
  return numbers.empty() ? "" : ranks_label(numbers);
}

std::string place_phrase(const StackPtr& stack) {
  const FramePtr frame = stack ? stack->own_frame() : nullptr;
  return frame ? sprint("in {} ({})", shortened(frame->function, kLongestName), place_of(*frame)) : "";
}

std::string groups_sentence(const RankGroups& groups) {
  // The suspects come first there, and the largest groups last.
  const auto others = std::ranges::find(groups, false, &RankGroup::is_suspect);
  const size_t suspects = std::min<size_t>(others - groups.begin(), kMostGroups / 2);
  std::vector<std::string> phrases;
  for (auto group = groups.end(); group != others && phrases.size() + suspects < kMostGroups;)
    phrases.push_back(phrase_of(*--group));
  for (const RankGroup& group : std::span(groups).first(suspects)) phrases.push_back(phrase_of(group));
  if (const size_t rest = groups.size() - phrases.size(); rest > 0)
    phrases.push_back(sprint("others are in {}", counted(static_cast<double>(rest), "more place")));
  return capitalized(as_sentence(join(phrases, "; ")));
}

void add_first_collective_advice(Writer& out) {
  out.advice(
      "{}the GPUs may be unable to reach each other. Try once with NCCL_P2P_DISABLE=1. If that works, the usual cause "
      "is one of two firmware settings: the IOMMU, or ACS (Access Control Services) on a PCIe switch. Turn them off, "
      "or boot with iommu=pt.",
      out.facts.is(Fact::IsAtFirstCollective) ? "It hangs at its first collective, so "
                                              : "If the job never finished a step, ");
}

}  // namespace gpuwhy::view
