#include "view/text/owners_text.h"

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"

namespace gpuwhy::view {
namespace {

constexpr size_t kMostShown = 10;

// While a job's process starts or ends, the driver has it and /proc does not, or its memory is not yet listed.
bool is_a_user(const diagnose::OwnerPart& part, double all_seconds) {
  constexpr double kComingAndGoing = 4.5;  // seconds on each GPU
  constexpr double kMuch = 0.25;
  if (part.kind != diagnose::PartKind::Others) return part.kind == diagnose::PartKind::Owner;
  return part.seconds > std::min(kComingAndGoing * static_cast<double>(part.gpus.size()), kMuch * all_seconds);
}

std::string name_part(const diagnose::OwnerPart& part) {
  if (part.kind == diagnose::PartKind::Others) return "other processes, not visible or not selected";
  if (part.kind == diagnose::PartKind::Nobody) return "nobody";
  if (part.kind == diagnose::PartKind::Unknown) return "not known";
  if (part.who->kind == EntityKind::Allocation && !part.who->job.empty()) return shortened(part.who->job.text(), 100);
  Owner owner = part.who->belongs_to;
  owner.slurm_step.clear();
  const std::string name = owner.label().empty() ? process_label(*part.who) : shortened(owner.label(), 100);
  return part.who->user.empty() ? name : sprint("{} of {}", name, part.who->user);
}

std::string figures(const diagnose::OwnerPart& part, double all_seconds, const diagnose::Diagnosis& diagnosis) {
  std::string text = sprint("{}, {} of GPU time", percent(part.seconds / all_seconds), human_duration(part.seconds));
  if (const auto all = diagnosis.kilowatt_hours; at_least(all, 0.1) || (all && diagnosis.cost))
    text += ", " + human_energy(part.joules / diagnose::kJoulesPerKilowattHour);
  if (diagnosis.cost && part.cost) text += ", " + diagnose::money(*part.cost, diagnosis.cost->currency);
  return text;
}

std::string basis_sentence(const std::vector<diagnose::OwnerPart>& parts) {
  std::vector<std::string> ways;
  for (const auto& [basis, words] :
       {std::pair{diagnose::SplitBasis::Utilization, "by the driver's estimate of each process's utilization"},
        {diagnose::SplitBasis::Memory, "by memory held when no process's work was measured"},
        {diagnose::SplitBasis::Equal, "equally when neither work nor memory is known"},
        {diagnose::SplitBasis::Allocation, "by allocation when no process was seen"}}) {
    const auto index = static_cast<size_t>(basis);
    if (std::ranges::any_of(parts, [&](const diagnose::OwnerPart& part) { return part.seconds_by_basis[index] > 0; }))
      ways.emplace_back(words);
  }
  return ways.empty() ? "" : sprint("Time is split {}.", listed(ways));
}

}  // namespace

Rows owner_rows(const diagnose::Diagnosis& diagnosis) {
  const std::vector<diagnose::OwnerPart>& parts = diagnosis.owners;
  double all_seconds = 0;
  for (const diagnose::OwnerPart& part : parts) all_seconds += part.seconds;
  if (std::ranges::count_if(parts, [&](const diagnose::OwnerPart& part) { return is_a_user(part, all_seconds); }) < 2)
    return {};
  Rows rows;
  const auto add = [&](const std::string& text, Tone tone = Tone::Plain) {
    rows.push_back({{rows.empty() ? "Owners" : "", Tone::Faint}, {text, tone}});
  };
  const auto add_part = [&](const diagnose::OwnerPart& part) {
    add(sprint("{}: {}", name_part(part), figures(part, all_seconds, diagnosis)));
  };
  // The owners come first. The time that was nobody's, or is not known, is never counted among them.
  const auto owners =
      static_cast<size_t>(std::ranges::count(parts, diagnose::PartKind::Owner, &diagnose::OwnerPart::kind));
  const size_t shown = std::min(owners, kMostShown);
  std::ranges::for_each(std::span(parts).first(shown), add_part);
  diagnose::OwnerPart rest;
  for (const diagnose::OwnerPart& part : std::span(parts).subspan(shown, owners - shown)) {
    rest.add(part);
    rest.cost = rest.cost.value_or(0) + part.cost.value_or(0);
  }
  if (owners > shown) add(sprint("{} more: {}", owners - shown, figures(rest, all_seconds, diagnosis)));
  std::ranges::for_each(std::span(parts).subspan(owners), add_part);
  if (const std::string basis = basis_sentence(parts); !basis.empty()) add(basis, Tone::Faint);
  return rows;
}

}  // namespace gpuwhy::view
