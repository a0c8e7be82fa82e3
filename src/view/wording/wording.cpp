#include "view/wording/wording.h"
#include "base/text.h"
#include "base/units.h"
#include "model/summary.h"
#include "view/wording/traced.h"
#include "view/wording/writer.h"

namespace gpuwhy::view {
namespace {

constexpr std::array kWordings{
#define FINDING(id, ...) word<FindingId::id>,
#define CAUSE(...)
#include "model/findings.def"
};

void word_reported(Writer& out) {
  const Finding& finding = out.finding;
  out.summary("gpuwhy on the machine found {}{} for {}.", name_of(finding.id),
              finding.cause == Cause::None ? "" : sprint(" ({})", name_of(finding.cause)),
              human_duration(out[Fact::ReportedSeconds]));
  out.evidence(
      "gpuwhy there reads the GPU and the job every second. Its metrics name the finding, but do not include the "
      "evidence.");
  out.advice("To see the evidence and the fix: gpuwhy explain ssh://{} --since '{}' --until '{}'", out.gpu().host,
             format_date_time(Time{from_seconds(out[Fact::Since])}),
             format_date_time(Time{from_seconds(out[Fact::Until])}));
}

// Of the GPU that speaks for the finding, as if it were the only one.
Writer written_alone(const Finding& finding) {
  Writer out(finding);
  if (finding.stored_wording) {
    out.words = *finding.stored_wording;
  } else if (finding.facts.has(Fact::ReportedSeconds)) {
    word_reported(out);
  } else if (!word_traced(out)) {
    kWordings[static_cast<size_t>(finding.id)](out);
  }
  if (const auto found = finding.facts.number(Fact::FoundSeconds)) {
    if (const auto all = finding.facts.number(Fact::RunSeconds))
      out.words.summary += sprint(" This applies to {} of the {}.", human_duration(*found), human_duration(*all));
    out.evidence("The problem lasted {} in total. The figures are for the worst period, which includes {}.",
                 human_duration(*found), out.when(out[Fact::WorstStretch]));
  }
  return out;
}

// A failure names all of its job's GPUs, but may have happened on one. Stored words stay as they were stored.
bool needs_the_plural(const Finding& finding) {
  return finding.gpus.size() > 1 && !finding.stored_wording && finding.id != FindingId::JobFailed &&
         finding.cause != Cause::FailedWhenFull;
}

// The evidence is that of one of the GPUs, so it names which.
void put_in_the_plural(Writer& out) {
  out.words.summary = said_of_several_gpus(std::move(out.words.summary));
  const std::string label = gpu_label(out.gpu());
  for (std::string& sentence : out.words.evidence)
    sentence = replaced(replaced(std::move(sentence), "This GPU", label), "this GPU", label);
}

// GPUs that share a finding may be idle for quite different shares of the time. Empty unless `summary` quotes one.
std::string others_idle_clause(const Finding& finding, std::string_view summary) {
  const auto own = finding.facts.number(Fact::IdleShare);
  if (!own || !contains(summary, percent(*own))) return "";
  Stat idle;
  for (const Finding& other : *finding.alike) {
    const auto share = other.facts.number(Fact::IdleShare);
    if (!share) return "";
    idle.merge(Stat::of(*share, 1));
  }
  const std::string least = percent(idle.min);
  const std::string most = percent(idle.max);
  return sprint("; {} idle {} of the time",
                finding.alike->size() == 1 ? gpus_label(finding.alike->front().gpus) + " is" : "the others are",
                least == most ? least : sprint("{} to {}", least, most));
}

}  // namespace

std::string said_of_several_gpus(std::string summary) {
  // The plural is for what may not hold of every one. "Each" is singular, so other verbs and pronouns still agree.
  constexpr auto kPlurals = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"the GPU looks busy", "the GPUs look busy"},
      {"the GPU looked busy", "the GPUs looked busy"},
      {"the GPU sits ", "the GPUs sit "},
      {"the GPU is ", "the GPUs are "},
      {"the GPU idle", "the GPUs idle"},
      {"The GPU was idle", "The GPUs were idle"},
      {"this GPU's", "each GPU's"},
      {"This GPU", "Each of these GPUs"},
      {"this GPU", "each of these GPUs"},
      {"The GPU ", "Each GPU "},
      {"The GPU's", "Each GPU's"},
      {"the GPU ", "each GPU "},
      {"the GPU's", "each GPU's"},
      {"the GPU:", "each GPU:"},
  });
  for (const auto& [one, several] : kPlurals) summary = replaced(std::move(summary), one, several);
  return summary;
}

Wording wording_of(const Finding& finding) {
  Writer out = written_alone(finding);
  const std::string of_one = out.words.summary;
  if (needs_the_plural(finding)) put_in_the_plural(out);
  if (finding.facts.is(Fact::IsWithheld)) return {std::move(out.words.summary)};
  const auto reads_otherwise = [&](const Finding& other) { return written_alone(other).words.summary != of_one; };
  if (finding.alike && std::ranges::any_of(*finding.alike, reads_otherwise))
    out.evidence("The figures are for {}{}.", gpu_label(out.gpu()), others_idle_clause(finding, out.words.summary));
  if (finding.facts.has(Fact::Laggard) && finding.facts.is(Fact::HasIdlePeers)) {
    out.evidence("{} of the same job {} for it: the cause is on {}.", gpus_label(finding.waiting_gpus),
                 finding.waiting_gpus.size() == 1 ? "waits" : "wait", finding.facts.text(Fact::Laggard));
  } else if (finding.facts.has(Fact::Laggard)) {
    out.evidence("{} of the same job {} fully busy, as ranks do while they wait: the cause is on {}.",
                 gpus_label(finding.waiting_gpus), finding.waiting_gpus.size() == 1 ? "looks" : "look",
                 finding.facts.text(Fact::Laggard));
  }
  return std::move(out.words);
}

void add_wording(Sample& summary, TimeBase time_base) {
  for (Observation& gpu : summary.observations) {
    if (!gpu.summary || gpu.summary->findings.empty()) continue;
    Summary worded = *gpu.summary;
    for (KeptFinding& kept : worded.findings) {
      Finding finding = finding_from(kept, gpu.entity, time_base);
      if (gpu.entity->kind == EntityKind::Server) finding.gpus.clear();
      for (const std::string& id : gpu.entity->gpus) {
        if (const Observation* own = summary.find(id)) finding.gpus.push_back(own->entity);
      }
      kept.wording = wording_of(finding);
    }
    gpu.summary = std::make_shared<const Summary>(std::move(worded));
  }
}

}  // namespace gpuwhy::view
